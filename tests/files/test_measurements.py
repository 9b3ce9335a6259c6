import pytest

from softsensor.events import BAD, UsageError, label_code

A, B, C = "2026-01-13T00:00:00Z", "2026-01-13T00:01:00Z", "2026-01-13T13:02:00Z"
CLEAN = f"time,TI101,FI102\n{A},81.4,1200.5\n{B},-0.25,12\n{C},81.6,1300\n"
ROWS = {A: (81.4, 1200.5), B: (-0.25, 12), C: (81.6, 1300)}
HEAD, *BODY = CLEAN.splitlines(keepends=True)
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
LONG = "time,tag,value\n" + "".join(
    f"{time},{tag},{values[column]}\n"
    for column, tag in enumerate(["TI101", "FI102"])
    for time, values in ROWS.items()
)


def each_line(change, text=CLEAN):
    return "".join(change(line) + "\n" for line in text.splitlines())


SAME = {
    "clean": CLEAN,
    "byte order mark": "\ufeff" + CLEAN,
    "quotes after a byte order mark": '\ufeff"time"' + CLEAN[4:],
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "no final line end": CLEAN.strip(),
    "blank rows": CLEAN.replace("\n", "\n\n  \n,,\n"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces after commas": CLEAN.replace(",", ", "),
    "all quoted": each_line(lambda line: '"' + line.replace(",", '","') + '"'),
    "trailing separator": each_line(lambda line: line + ","),
    "columns reversed": each_line(lambda line: ",".join(reversed(line.split(",")))),
    "decimal commas": GERMAN,
    "quoted decimal commas": each_line(lambda x: '"' + x.replace(";", '","') + '"', GERMAN),
    "thousands points": GERMAN.replace("1200", "1.200").replace("1300", "1.300"),
    "thousands spaces": GERMAN.replace("1200", "1\xa0200"),
    "thousands commas": CLEAN.replace("1200.5", '"1,200.5"').replace("1300", '"1,300"'),
    "typographic minus": CLEAN.replace("-0.25", "−0.25"),
    "accountants' minus": CLEAN.replace("-0.25", "(0.25)"),
    "exponents": CLEAN.replace("81.4", "8.14E+01"),
    "units in the cells": HEAD + each_line(lambda line: line + " t/h", "".join(BODY)),
    "sep line": "sep=;\n" + GERMAN,
    "title and details": 'Column 1, "north"\nExported,2026-02-01 08:00\nDate,today\n\n' + CLEAN,
    "group names above": ",Temperatures,Flows\n" + CLEAN,
    "units below": HEAD + "UTC,°C,m3/h\n" + "".join(BODY),
    "units in Windows' encoding": (HEAD + ",°C,m³/h\n" + "".join(BODY)).encode("cp1252"),
    "totals": CLEAN + "Total,162.75,2512.5\n3 rows\n",
    "units in the headings": CLEAN.replace("TI101,FI102", "TI101 (°C),fi102 [t/h] "),
    "line break in a heading": CLEAN.replace("TI101", '"TI101\n(°C)"'),
    "qualified names": CLEAN.replace("TI101,FI102", r"\\PI\TI101,Col1.FI102.PV"),
    "another time heading": CLEAN.replace("time", "Date/Time"),
    "unknown time heading": CLEAN.replace("time", "Aika"),
    "no time heading": CLEAN.replace("time", ""),
    "remarks with quotes": each_line(lambda line: line + ',6" pipe'),
    "remarks over two lines": each_line(lambda line: line + ',"a,\nb"'),
    "newest first": HEAD + "".join(reversed(BODY)),
    "pasted twice": CLEAN + CLEAN,
    "long": LONG,
    "long, other headings": LONG.replace("time,tag,value", "DateTime,TagName,Value"),
    "long, unknown tag heading": LONG.replace("tag", "Messstelle"),
    "long, by time": "time,tag,value\n" + "".join(sorted(2 * LONG.splitlines(keepends=True)[1:])),
    "long, with other tags": LONG + "2026-01-13T00:00:30Z,PI7,open\n",
    "long, good quality": each_line(lambda x: x + (",quality" if "tag" in x else ",192"), LONG),
}


@pytest.mark.parametrize("text", SAME.values(), ids=SAME)
def test_each_way_of_saving_gives_the_clean_result(read, text):
    assert read.rows(text) == ROWS


def test_a_clean_file_has_no_problems(read):
    read.rows(CLEAN)
    assert read.problems == ""


def test_files_may_split_the_time_or_the_tags(read):
    assert read.rows(HEAD + BODY[2], HEAD + BODY[0] + BODY[1]) == ROWS
    first = each_line(lambda line: line.rpartition(",")[0])
    assert read.rows(first, each_line(lambda line: line.replace("TI101", "x"), LONG)) == ROWS


def test_each_tag_may_have_its_own_times(read):
    text = f"Timestamp,TI101,Timestamp,FI102\n{A},1,{B},2\n{C},3,,\n"
    assert read.rows(text) == {A: (1, None), B: (None, 2), C: (3, None)}


@pytest.mark.parametrize("word", ["Bad", "I/O Timeout", "#N/A", "NaN", "-inf", "[-11059] No Data"])
def test_a_word_is_bad_and_an_empty_cell_is_silent(read, word):
    assert read.rows(f"{HEAD}{A},{word},\n{B}, ,1\n{C},,\n") == {
        A: (BAD, None),
        B: (None, 1),
        C: (None, None),
    }
    assert f"TI101 has an unreadable value, which counts as bad ('{word}' in" in read.problems
    assert "line 2" in read.problems


def test_quality_columns(read):
    long = f"time,tag,value,quality\n{A},TI101,1,Good\n{A},FI102,2,Uncertain\n{B},TI101,,Bad\n"
    assert read.rows(long) == {A: (1, BAD), B: (BAD, None)}
    wide = f"time,TI101,TI101 Quality,FI102\n{A},1,192,2\n{B},1,0,2\n"
    assert read.rows(wide) == {A: (1, 2), B: (BAD, 2)}


@pytest.mark.parametrize(
    ("text", "row"),
    [
        (f"time,TI101,FI102,Quality\n{A},1,2,Bad\n", (BAD, BAD)),
        (f"time,TI101,Status,FI102,Status\n{A},1,Good,2,Bad\n", (1, BAD)),
        (f"time,TI101,FI102,Status\n{A},1,2,Running\n", (1, 2)),
        (f"time,tag,value,quality\n{A},TI101,1,0x00000000\n{A},FI102,2,0x80320000\n", (1, BAD)),
        (f"time,tag,value,quality\n{A},TI101,1,Gut\n{A},FI102,2,Schlecht\n", (1, BAD)),
        (f"time,TI101,FI102\n{A},On,OFF\n", (1, 0)),
    ],
)
def test_other_qualities_and_switches(read, text, row):
    assert read.rows(text) == {A: row}


def test_unknown_quality_words_need_a_meaning(read):
    text = f"time,tag,value,quality\n{A},TI101,1,Dobre\n{A},FI102,2,Mauvais\n"
    with pytest.raises(UsageError, match=r"line 2.*'dobre'.*files\.measurements\.good_quality"):
        read.rows(text)
    assert read.rows(text, good_quality=["Dobre"]) == {A: (1, BAD)}


def test_quality_zero_needs_a_meaning(read):
    text = f"time,tag,value,quality\n{A},TI101,1,0\n{A},FI102,2,1\n"
    with pytest.raises(UsageError, match=r"line 2.*files\.measurements\.good_quality"):
        read.rows(text)
    assert read.rows(text, good_quality=[0]) == {A: (1, BAD)}


def test_grades_are_names(read):
    sensors = {"butane": {"inputs": ["TI101"], "grade": "Grade"}}
    text = f"time,TI101,Grade\n{A},1,Winter\n{B},true,I/O Timeout\n{C},1,\n"
    assert read.rows(text, sensors=sensors) == {
        A: (1, label_code("winter")),
        B: (1, BAD),
        C: (1, None),
    }


def test_a_garbled_grade_is_refused(read):
    sensors = {"butane": {"inputs": ["TI101"], "grade": "Grade"}}
    with pytest.raises(UsageError, match=r"Grade has letters.*encoding"):
        read.rows(
            f"time,TI101,Grade\n{A},1,Grün\n".encode("cp1252"), sensors=sensors, encoding="utf-8"
        )


def test_the_later_of_two_values_counts_and_is_reported(read):
    assert read.rows(CLEAN + f"{A},5,\n")[A] == (5, 1200.5)
    assert "two different values" in read.problems


def test_an_exact_name_beats_a_loose_one_and_a_loose_one_is_reported(read):
    assert read.rows(f"time,A.TI101,TI101,B.FI102\n{A},1,2,3\n") == {A: (2, 3)}
    assert "FI102 from 'B.FI102'" in read.problems


def test_settings_name_what_cannot_be_found(read):
    text = f"a,b,c,d\n{A},{B},Top,1\n{A},{B},FI102,2\n"
    columns = {"time": "b", "tag": "c", "value": "d"}
    assert read.rows(text, columns=columns, names={"TI101": "Top"}) == {B: (1, 2)}


@pytest.mark.parametrize(
    ("cell", "decimal", "value"),
    [("1.234", "point", 1.234), ("1.234", "comma", 1234), ("1,234", "comma", 1.234)],
)
def test_a_doubtful_mark_needs_the_setting(read, cell, decimal, value):
    text = f"time;TI101;FI102\n{A};7;{cell}\n"
    with pytest.raises(UsageError, match=rf"line 2: '{cell}'.*files\.measurements\.decimal"):
        read.rows(text)
    assert read.rows(text, decimal=decimal) == {A: (7, value)}


def test_evidence_of_the_mark_may_come_late(read):
    text = "time;TI101;FI102\n" + f"{A};7;1.234\n" * 5000 + f"{B};0,5;1\n"
    assert read.rows(text) == {A: (7, 1234), B: (0.5, 1)}


def test_a_mark_that_changes_late_makes_no_thousands(read):
    text = "time;TI101;FI102\n" + f"{A};7.5;1\n" * 5000 + f"{B};0,5;1\n{C};1,234;1\n"
    assert read.rows(text) == {A: (7.5, 1), B: (0.5, 1), C: (BAD, 1)}


@pytest.mark.parametrize("rows", [1, 3000])
@pytest.mark.parametrize(
    ("encoding", "separator"),
    [("utf-8", ";"), ("utf-8-sig", ";"), ("cp1252", ";"), ("utf-16", "\t")],
)
def test_what_excel_saves_needs_no_setting(read, encoding, separator, rows):
    sensors = {"butane": {"inputs": ["Füllung", "FI102"]}}
    text = GERMAN.replace("TI101", "Füllung [m³]") + f"{A};81,4;1200,5\n" * rows
    data = text.replace(";", separator).replace("\n", "\r\n").encode(encoding)
    assert read.rows(data, sensors=sensors) == ROWS


def test_another_encoding_can_be_stated(read):
    sensors = {"butane": {"inputs": ["温度", "FI102"]}}
    data = CLEAN.replace("TI101", "温度").encode("euc_jp")
    with pytest.raises(UsageError, match=r"files\.measurements\.encoding"):
        read.rows(data, sensors=sensors)
    assert read.rows(data, sensors=sensors, encoding="euc_jp") == ROWS


@pytest.mark.parametrize("kept", range(1, len(BODY[2]) - len(",1300")))
def test_a_last_line_that_is_cut_off_is_left_out(read, kept):
    assert read.rows(HEAD + BODY[0] + BODY[1] + BODY[2][:kept]) == {A: ROWS[A], B: ROWS[B]}
    assert "The last line is cut off, and was left out" in read.problems


def test_a_last_line_that_may_be_cut_off_is_reported(read):
    assert read.rows(CLEAN[:-3])[C] == (81.6, 13)
    assert read.problems.count("no line end") == 1


def test_rows_may_leave_out_their_last_cells(read):
    assert read.rows(f"{HEAD}{A},1\n{B},2,\n{C},3") == {A: (1, None), B: (2, None), C: (3, None)}
    assert "fewer cells than headings, so its last ones count as empty (2 times" in read.problems


REFUSED = {
    "is empty": "",
    "no row has both a time and a measurement": HEAD,
    "no row has both": "time,tag,value\n",
    r"line 2: '1.76826E\+12' under": f"{HEAD}1.76826E+12,1,2\n",
    "no row of headings": "".join(BODY),
    r"TI101 is not in .*did you mean 'TI1O1'": CLEAN.replace("TI101", "TI1O1"),
    r"FI102 is not in .*did you mean 'FI-102'": LONG.replace("FI102", "FI-102"),
    r"could be any of 'A.TI101', 'B.TI101'.*names\.TI101": f"time,A.TI101,B.TI101,FI102\n{A},1,2,3",
    "a heading that stands only once": f"time,TI101,TI101,FI102\n{A},1,2,3",
    r"line 3: the row has more cells": CLEAN.replace("0.25", "0,25"),
    r"line 3: a quote": CLEAN.replace("-0.25", '"0.25'),
    r"line 4: '2026-02-30T13:02:00Z' under 'time'": CLEAN.replace("01-13T13", "02-30T13"),
    r"line 2: '0' under 'time'": f"{HEAD}0,1,2\n60,1,2\n",
    r"columns\.time": f"a,b,TI101,FI102\n{A},{B},1,2\n",
    "a line of over": HEAD + "1" * 3_000_000,
}


@pytest.mark.parametrize(("message", "text"), REFUSED.items(), ids=list(REFUSED))
def test_refusals_name_the_cause(read, message, text):
    with pytest.raises(UsageError, match=message):
        read.rows(text)


def test_lines_are_counted_across_chunks_and_quoted_breaks(read):
    text = "time,TI101,FI102,note\n" + f'{A},1,2,"a\nb"\n' * 4000 + "2026-13-01,1,2,\n"
    with pytest.raises(UsageError, match="line 8002:"):
        read.rows(text)
