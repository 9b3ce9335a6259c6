"""The config's names find a table's shape, and every column is used, asked about or listed."""

import pytest

from softsensor.config.files import LabFiles, MeasurementFiles
from softsensor.events import BAD, UsageError, iso
from softsensor.files.labs import properties_in
from softsensor.files.measurements import tags_in

A, B = "2026-07-13T08:00:00Z", "2026-07-13T09:00:00Z"
ROWS = {A: (1.5, 20), B: (2.5, 30)}
READINGS = [("TI101", A, 1.5), ("FI102", A, 20), ("TI101", B, 2.5), ("FI102", B, 30)]


def long(head, row, ends=("", "", "", "")):
    return "\n".join([head, *(row.format(*r) + e for r, e in zip(READINGS, ends, strict=True)), ""])


def saved(folder, texts):
    for name, text in texts.items():
        (folder / name).write_text(text)
    return [folder / name for name in texts]


SHAPES = {
    "long, other headings": long("Kanal,Wann,Zahl,Time_ms", "{},{},{},46216"),
    "name above its times": f"TI101,,FI102,\nCount:,2,Count:,2\n{A},1.5,{A},20\n{B},2.5,{B},30\n",
    "name and unit above": f"TI101,degC,FI102,t/h\n{A},1.5,{A},20\n{B},2.5,{B},30\n",
    "name above its values": f",TI101,,FI102\n{A},1.5,{A},20\n{B},2.5,{B},30\n",
    "name above headings": f"TI101,,FI102,\nTime,Value,Time,Value\n"
    f"{A},1.5,{A},20\n{B},2.5,{B},30\n",
    "pasted in another order": f"time,TI101,FI102\n{A},1.5,20\nFI102,Timestamp,TI101\n30,{B},2.5\n",
    "offset in the heading": '"Time, GMT+05:30",TI101,FI102\n'
    "2026-07-13 13:30,1.5,20\n2026-07-13 14:30,2.5,30\n",
    "zone in a column": "time,tz,TI101,FI102\n"
    "2026-07-13 09:00,CET,1.5,20\n2026-07-13 09:00,UTC,2.5,30\n",
    "Windows' name of a zone": "Time (UTC+01:00) Berlin,TI101,FI102\n"
    "2026-07-13 10:00,1.5,20\n2026-07-13 11:00,2.5,30\n",
    "dotted date": "Pvm;Klo;TI101;FI102\n13.07.26;10.00.00;1,5;20\n13.07.26;11.00.00;2,5;30\n",
    "dotted clock": "Pvm;Klo;TI101;FI102;;\n"
    "13/07/2026;10.00.00;1,5;20;;\n13/07/2026;11.00.00;2,5;30;;\n",
}


@pytest.mark.parametrize("text", SHAPES.values(), ids=SHAPES)
def test_each_shape_is_read_and_offers_only_its_tags(read, tmp_path, text):
    assert read.rows(text, timezone="Europe/Berlin") == ROWS
    offered = tags_in(saved(tmp_path, {"a.csv": text}), MeasurementFiles(), "UTC")
    assert offered == ["TI101", "FI102"]


@pytest.mark.parametrize("name", ["{}.csv", "export.{}.csv", "trend_{}_2026-07.csv"])
def test_a_file_for_each_tag(read, tmp_path, name):
    texts = {
        name.format("TI101"): f"Timestamp,Value\n{A},1.5\n{B},2.5\n",
        name.format("FI102"): f"Timestamp,Value\n{A},20\n{B},30\n",
    }
    paths = saved(tmp_path, texts)
    assert read.rows(*paths) == ROWS
    with pytest.raises(UsageError, match="cannot all be the same column"):
        read.rows(*paths, names={"TI101": "Value", "FI102": "Value"})
    other = saved(tmp_path, {"TI101_SP.csv": f"Timestamp,Value\n{A},9\n"})
    with pytest.raises(UsageError, match=r"TI101 could be .*TI101_SP"):
        read.rows(*paths, *other)


def test_the_advice_for_files_with_other_names_works(read, tmp_path):
    paths = saved(tmp_path, {"top.csv": f"Time,Value\n{A},1\n", "feed.csv": f"Time,Value\n{A},2\n"})
    with pytest.raises(UsageError, match=r"found 'top', 'feed'.*names\.TI101"):
        read.rows(*paths)
    assert read.rows(*paths, names={"TI101": "top", "FI102": "feed"}) == {A: (1, 2)}


def test_a_title_may_name_the_tag(read):
    texts = (f"Tag:,{tag}\nTime,Value\n{A},{value}\n" for tag, _, value in READINGS[:2])
    assert read.rows(*texts) == {A: ROWS[A]}


def test_a_new_order_holds_across_chunks(read):
    text = f"time,TI101,FI102\n{A},1.5,20\ntime,FI102,TI101\n" + f"{B},30,2.5\n" * 5000
    assert read.rows(text) == ROWS


@pytest.mark.parametrize(
    "text",
    [
        f"time,TI101,FI102\n{A},1,2\ntime,TI101,PI103\n{B},1,2\n",
        f"TI101,,FI102,\n{A},1,{A},2\nFI102,,TI101,\n{B},2,{B},1\n",
    ],
)
def test_later_headings_that_cannot_be_followed_are_refused(read, text):
    with pytest.raises(UsageError, match="line 3: a second row of headings"):
        read.rows(text)


@pytest.mark.parametrize(
    ("head", "good", "bad"),
    [
        ("Good", "True", "False"),
        ("Good,Questionable", "True,False", "True,True"),
        ("IsBad", "0", "1"),
        ("Flag", "false", "true"),
        ("Data quality", "192", "0"),
        ("Tila", "Good", "Bad"),
    ],
)
def test_every_column_of_quality_counts(read, head, good, bad):
    text = long(f"Name,Time,Value,{head}", "{},{},{},", (good, good, bad, good))
    assert read.rows(text) == {A: ROWS[A], B: (BAD, 30)}


@pytest.mark.parametrize(
    ("head", "good", "bad"),
    [
        ("Q1,FI102,Q2", "Good", "Bad"),
        ("TI101_Q,FI102,FI102_Q", 192, 0),
        ("Status,FI102,Status", "OK", "Fault"),
    ],
)
def test_each_tag_may_have_its_quality_beside_it(read, head, good, bad):
    text = f"time,TI101,{head}\n{A},1,{good},2,{bad}\n{B},1,{good},2,{good}\n"
    assert read.rows(text) == {A: (1, BAD), B: (1, 2)}


def test_rows_above_better_headings_are_not_lost(read):
    with pytest.raises(UsageError, match="line 2: values stand above a row of headings"):
        read.rows(f"time,TI101,FI102\n{A},1,2\ntime,FI102,TI101,PI7\n{B},2,1,4\n")


def test_a_quality_belongs_to_the_tag_that_it_names(read):
    text = f"time,TI101,Valid TI101,FI102,PI7,PI7 Status\n{A},1,false,2,3,Bad\n"
    assert read.rows(text) == {A: (BAD, 2)}
    assert "Unused columns: 'PI7', 'PI7 Status'" in read.problems


def test_unknown_codes_are_asked_about(read):
    text = long("VarName,Time,VarValue,Validity", "{},{},{},", "1101")
    with pytest.raises(UsageError, match=r"'Validity'.*'1' in 3, '0' in 1.*good_quality"):
        read.rows(text)
    assert read.rows(text, good_quality=[1]) == {A: ROWS[A], B: (BAD, 30)}
    assert read.rows(text, ignore=["validity"]) == ROWS


def test_a_tag_has_one_unit(read):
    with pytest.raises(UsageError, match=r"line 4: TI101 is in '°F' here, but in '°C'"):
        read.rows(long("tag,time,value,UOM", "{},{},{},", ("°C", "t/h", "°F", "t/h")))
    with pytest.raises(UsageError, match=r"FI102 is in 'kg/h' here, but in 't/h'"):
        read.rows(*(f"time,TI101,FI102 [{unit}]\n{A},1,2\n" for unit in ("t/h", "kg/h")))


def test_rows_that_mostly_share_their_times_are_refused(read):
    rows = (f"{iso(1.8e9 + 3600 * (row // 3))},{row},2\n" for row in range(30))
    with pytest.raises(UsageError, match=r"most rows \(30 of 30\) share their time"):
        read.rows("time,TI101,FI102\n" + "".join(rows))


def test_counters_and_times_are_not_offered_as_tags(tmp_path):
    rows = (f"{n},{iso(1.8e9 + n)},{60 * n},7,{n % 3},{n % 5}\n" for n in range(1, 20))
    text = "Nro,time,Elapsed (s),Hour,Residence time,Kappa number\n" + "".join(rows)
    offered = tags_in(saved(tmp_path, {"a.csv": text}), MeasurementFiles(), None)
    assert offered == ["Residence time", "Kappa number"]


def results(read, text, **settings):
    return [(lab.censored, lab.value) for lab in read.labs(text, lab_delay="1h", **settings)]


@pytest.mark.parametrize(
    "text",
    [
        f"time,Test,Letter,Result\n{A},butane,,3\n{B},butane,<,2\n",
        f"time,Test,Result,Qualifier\n{A},butane,3,=\n{B},butane,2,<LOQ\n",
        f"time,RVP,RVP flag,butane,butane flag\n{A},9,J,3,\n{B},9,,2,<\n",
        f"time,Sign,RVP,Sign,butane\n{A},>,9,,3\n{B},,9,<,2\n",
        f"time,RVP,Sign,butane,Sign\n{A},9,>,3,\n{B},9,,2,<\n",
    ],
)
def test_a_limit_may_have_its_sign_in_another_column(read, text):
    assert results(read, text) == [(None, 3), ("<", 2)]


def test_a_labs_unknown_status_is_asked_about(read, tmp_path):
    text = (
        "SAMPLE_NO,SAMPLED,ANALYSIS,NAME,ENTRY,STATUS\n"
        f"7,{A},GC,butane,3,A\n7,{A},GC,butane,9,X\n5,{B},GC,butane,2,A\n"
    )
    with pytest.raises(UsageError, match=r"'STATUS'.*'a' in 2, 'x' in 1.*labs\.good_quality"):
        results(read, text)
    assert results(read, text, good_quality=["A"]) == [(None, 3), (None, 2)]
    assert "Unused columns: 'SAMPLE_NO', 'ANALYSIS'" in read.problems
    assert properties_in(saved(tmp_path, {"a.csv": text}), LabFiles(), None) == ["butane"]


def test_a_lab_has_one_unit(read):
    first, second = (f"time,Test,Result,Unit\n{A},butane,3,{unit}\n" for unit in ("mg/L", "ug/L"))
    assert results(read, first + f"{B},butane,2,MG/l\n") == [(None, 3), (None, 2)]
    with pytest.raises(UsageError, match=r"line 3: butane is in 'ug/L' here, but in 'mg/L'"):
        results(read, first + f"{B},butane,2000,ug/L\n")
    with pytest.raises(UsageError, match="'ug/L' here, but in 'mg/L'"):
        read.labs(first, second, lab_delay="1h")
    with pytest.raises(UsageError, match="'ug/L' here, but its `unit` is 'mg/L'"):
        results(read, second, sensors={"butane": {"inputs": ["TI101"], "unit": "mg/L"}})


def test_replicates_are_averaged_and_may_be_corrected(read):
    text = f"time,Rep,butane\n{A},1,2.9\n{A},2,9\n{A},2,3.2\n{B},1,<1\n{B},2,2\n"
    assert results(read, text) == [(None, 3.05), ("<", 1.5)]
    assert len(results(read, text, ignore=["Rep"])) == 5


@pytest.mark.parametrize(
    ("head", "good", "bad"),
    [
        ("Laatu", 192, 24),
        ("Tila", "OK", "Vika"),
        ("Valid", "Yes", "No"),
        ("Gültig", "WAHR", "FALSCH"),
    ],
)
def test_a_qualitys_cells_tell_what_it_is(read, head, good, bad):
    text = long(f"Name,Time,Value,{head}", "{},{},{},", map(str, (good, good, bad, good)))
    assert read.rows(text) == {A: ROWS[A], B: (BAD, 30)}


@pytest.mark.parametrize(("good", "bad"), [("Klar", "Storniert"), ("A", "X"), ("Done", "Rejected")])
def test_a_labs_status_is_known_by_its_cells(read, good, bad):
    text = f"time,Test,Result,Tila\n{A},butane,3,{good}\n{B},butane,2,{bad}\n"
    with pytest.raises(UsageError, match=r"'Tila'.*good_quality"):
        results(read, text)
    assert results(read, text, good_quality=[good]) == [(None, 3)]


@pytest.mark.parametrize(("first", "second"), [("mg/l", "µg/l"), ("wt%", "vol%")])
def test_units_are_known_by_their_cells(read, first, second):
    with pytest.raises(UsageError, match=f"in '{second}' here"):
        results(read, f"time,Test,Result,Eenheid\n{A},butane,3,{first}\n{B},butane,2,{second}\n")


def test_another_propertys_limit_is_no_sign(read):
    assert results(read, f"time,butane,lead\n{A},3,<LOQ\n") == [(None, 3)]


def test_numbered_results_of_one_sample_are_asked_about(read):
    text = "time,Run,butane\n" + "".join(f"{t},{n},{2 * n}\n" for t in (A, B) for n in (1, 2))
    with pytest.raises(UsageError, match=r"'Run'.*columns\.replicate"):
        results(read, text)
    assert results(read, text, columns={"replicate": "Run"}) == [(None, 3), (None, 3)]
    assert len(results(read, text, ignore=["Run"])) == 4


def test_a_file_for_each_tag_may_have_any_heading(read, tmp_path):
    texts = {f"{tag}.csv": f"Time,Average\n{A},{value}\n" for tag, _, value in READINGS[:2]}
    paths = saved(tmp_path, texts)
    assert read.rows(*paths) == {A: ROWS[A]}
    with pytest.raises(UsageError, match="cannot all be the same column"):
        read.rows(*paths, names={"TI101": "Average", "FI102": "Average"})


@pytest.mark.parametrize(
    "text",
    [
        f"time,TI101,FI102\n{A},1,2\nWhen,FI102.PV,TI101.PV\n{B},2,1\n",
        f"No,Line,time,TI101,FI102\n1,a,{A},1,2\n,,,FI102,TI101\n2,a,{B},2,1\n",
        f"Time (GMT-05:00),TI101,FI102\n{A},1,2\nTime (GMT-04:00),TI101,FI102\n{B},1,2\n",
    ],
)
def test_later_headings_never_change_a_column_in_silence(read, text):
    with pytest.raises(UsageError, match="line 3: a second row of headings"):
        read.rows(text)


@pytest.mark.parametrize(
    ("head", "time"),
    [
        ("Time [+01:00]", "2026-07-13 09:05"),
        ("Time (UTC+1) [hh:mm]", "2026-07-13 09:05"),
        ("Time (UTC+5.5)", "2026-07-13 13:35"),
        ("Timestamp UTC-0500", "2026-07-13 03:05"),
        ("Time zone: UTC-05:00\nTime", "2026-07-13 03:05"),
        ("Time zone: UTC\nTime", "2026-07-13 08:05"),
        ("Data;Ora", "13/07/2026;10.05.00"),
        ("Data;Ora", "13/07/2026;10.05.00,000"),
        ("Date;Heure", "13/07/2026;10h05"),
        ("Aika", "13.7.2026 klo 10.05.00"),
    ],
)
def test_more_ways_to_write_one_time(read, head, time):
    text = f"{head};TI101;FI102\n{time};1;2\n"
    assert read.rows(text, timezone="Europe/Berlin") == {"2026-07-13T08:05:00Z": (1, 2)}


def test_remarks_are_no_qualities(read):
    assert read.rows(f"time,TI101,FI102,Look\n{A},1.5,20,good\n{B},2.5,30,cloudy\n") == ROWS
    text = long("Name,Time,Value,Note", "{},{},{},", ("ok", "", "cleaned", ""))
    assert read.rows(text) == ROWS
