import pytest
from msgspec.structs import replace

from softsensor.events import Lab, UsageError, iso

T, HOUR = 1_768_262_400.0, 3600.0  # 2026-01-13
A, B, C = (iso(T + hours * HOUR) for hours in (0, 2, 8))
HEAD = "sensor,sampled_at,reported_at,value"
FIRST = Lab("butane", T, 0.31, T + 2 * HOUR)
BOTH = [FIRST, Lab("butane", T + 8 * HOUR, 0.5, T + 10 * HOUR, censored="<")]
TWO = {name: {"inputs": ["TI101"]} for name in ("butane", "RVP")}

SAME = {
    "clean": f"{HEAD}\nbutane,{A},{B},0.31\nbutane,{C},{iso(T + 10 * HOUR)},<0.5\n",
    "no sensor column": f"time,value\n{C},< 0.5\n{A},0.31\n",
    "column per property": f"Sample time,Butane (wt%),RVP\n{A},0.31%,60\n{B},,61\n{C},≤0.5,\n",
    "spreadsheet": "Lab results\n\nDatum;Uhrzeit;butane;Bemerkung\n;;%;\n13.01.2026;01:00;0,31;ok\n"
    "13.01.2026;09:00;<0,5;\nMittelwert;;0,4;\n",
    "cut off": f"time,butane,note\n{A},0.31,\n{C},<0.5,\n{B},0.",
    "both marks, as typed": f"time;butane\n{A};0,31\n{C};<0.5\n",
    "LIMS": "Sample point,Sample date,Test,Result,Status\n"
    f"Top,{A},BUTANE,0.31,Approved\nTank,{A},Colour,L0.5,Approved\n"
    f"Top,{B},Butane,9,Rejected\nTop,{C},Butane,<0.5,Approved\n",
    "with wide measurements": f"time,TI101,butane\n{A},81,0.31\n{B},82,\n{C},83,<0.5\n",
    "with long measurements": f"time,tag,value\n{A},TI101,81\n{A},butane,0.31\n{C},butane,<0.5\n",
}


@pytest.mark.parametrize("text", SAME.values(), ids=SAME)
def test_each_layout_gives_the_same_labs(read, text):
    assert read.labs(text, lab_delay="2h", timezone="Europe/Berlin") == BOTH


def test_ids_composites_and_withdrawals(read):
    text = (
        f"{HEAD},id,sampled_from,withdrawn,verdict\n"
        f"butane,{A},{B},0.31,'=7,{iso(T - HOUR)},,learned\nbutane,,{C},,'=7,,TRUE,\n"
    )
    assert read.labs(text) == [
        replace(FIRST, id="=7", sampled_from=T - HOUR),
        Lab("butane", None, None, T + 8 * HOUR, "=7", withdrawn=True),
    ]


def test_each_property_may_have_its_own_name_and_delay(read):
    text = f"time,C4 in top,RVP\n{A},0.31,60\n"
    settings = {"names": {"butane": "C4 in top"}, "delays": {"RVP": "0s"}, "lab_delay": "2h"}
    assert read.labs(text, sensors=TWO, **settings) == [Lab("RVP", T, 60, T), FIRST]


@pytest.mark.parametrize(
    "text",
    [
        f"time,butane\n{A},0.31",
        f"{HEAD}\nbutane,{A},,0.31",
        f"{HEAD}\nbutane,{A},{iso(T - 1)},0.31",
    ],
)
def test_the_delay_is_never_assumed(read, text):
    with pytest.raises(UsageError, match="`lab_delay`"):
        read.labs(text)
    assert read.labs(text, lab_delay="2h") == [FIRST]


def test_a_doubtful_time_of_reporting_is_taken_late(read):
    text = f"{HEAD}\nbutane,2026-01-13 01:00,2026-01-13,1\nbutane,{A},2026-10-25 02:30,2\n"
    assert [iso(lab.reported_at) for lab in read.labs(text, timezone="Europe/Berlin")] == [
        "2026-01-13T23:00:00Z",
        "2026-10-25T01:30:00Z",
    ]


@pytest.mark.parametrize(
    ("row", "problem"),
    [
        (f"butane,{B},{C},no sample", "no result but 'no sample'"),
        (f"butane,{B},{C},#DIV/0!", "no result but '#DIV/0!'"),
        (f"butane,{B},{C},", "no result, and was left out"),
        (f"butan,{B},{C},0.4", "no sensor is called 'butan'"),
        ("Average,,,0.31", "no sensor is called 'Average'"),
    ],
)
def test_a_row_that_is_left_out_is_reported(read, row, problem):
    assert read.labs(f"{HEAD}\nbutane,{A},{B},0.31\n{row}\n") == [FIRST]
    assert problem in read.problems


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (f"butane,{A},{B},0.3 or 0.4,", "not a number"),
        (f"butane,{A},{B},310 ppm,", "not a number"),
        (f"butane,,{B},0.31,", "not a date and time"),
        (f"butane,yesterday,{B},0.31,", "not a date and time"),
        (f"butane,{A},13 Foo 2026,0.31,", "not a date and time"),
        (f",{A},{B},0.31,", "no sensor name"),
        (f"butane,{A},{B},0.31,perhaps", "`withdrawn` is 'perhaps'"),
    ],
)
def test_a_result_that_cannot_be_read_stops_the_reading(read, row, message):
    with pytest.raises(UsageError, match=f"line 3: .*{message}"):
        read.labs(f"{HEAD},withdrawn\nbutane,{A},{B},0.31,\n{row}\n")


def test_no_labs_yet(read):
    assert read.labs(HEAD + "\n") == []
    assert read.problems == "There is no lab result for butane."


def test_a_unit_behind_every_result_is_ignored_and_reported(read):
    rows = [f"{name},{A},{B},{cell}\n" for name, cell in [("butane", "0.31%"), ("RVP", "60 kPa")]]
    labs = read.labs(HEAD + "\n" + "".join(2 * rows), sensors=TWO)
    assert {(lab.sensor, lab.value) for lab in labs} == {("butane", 0.31), ("RVP", 60)}
    assert "RVP is written with the unit 'kPa'" in read.problems
    sensors = {"RVP": {"inputs": ["TI101"], "unit": "psi"}}
    with pytest.raises(UsageError, match="'60 kPa' for RVP is not a number"):
        read.labs(HEAD + "\n" + "".join(2 * rows), sensors=sensors)


def test_a_file_may_so_far_hold_only_other_sensors_labs(read):
    assert read.labs(f"{HEAD}\nRVP,{A},{B},60\n") == []
    assert "which has 'RVP'; `files.labs.names`" in read.problems


def test_a_mistyped_sensor_is_refused(read):
    with pytest.raises(UsageError, match=r"did you mean 'butanes'.*files\.labs\.names\.butane"):
        read.labs(f"{HEAD}\nbutanes,{A},{B},0.31\n")


def test_two_sensors_need_a_sensor_column(read):
    with pytest.raises(UsageError, match=r"files\.labs\.columns\.sensor"):
        read.labs(f"time,value\n{A},0.31\n", sensors=TWO, lab_delay="2h")


def test_results_with_no_sensor_named_beside_other_columns_are_reported(read):
    assert read.labs(f"Merkmal,time,value\nC4,{A},0.31\n", lab_delay="2h") == [FIRST]
    assert "butane from 'value'" in read.problems


def test_samples_from_another_point_do_not_mix_in(read):
    text = f"Sample point,time,butane\nTop,{A},0.31\nBottom,{B},97.5\n"
    with pytest.raises(UsageError, match=r"files\.labs\.where\.Sample point"):
        read.labs(text, lab_delay="2h")
    assert read.labs(text, lab_delay="2h", where={"Sample point": "top"}) == [FIRST]


def test_a_result_held_on_every_row_is_one_lab(read):
    rows = (f"{iso(T + 60 * row)},81,{0.31 if row < 120 else 0.4}\n" for row in range(240))
    text = "time,TI101,butane\n" + "".join(rows)
    with pytest.raises(UsageError, match=r"files\.labs\.repeats"):
        read.labs(text, lab_delay="2h")
    second = Lab("butane", T + 2 * HOUR, 0.4, T + 4 * HOUR)
    assert read.labs(text, lab_delay="2h", repeats="drop") == [FIRST, second]
    assert len(read.labs(text, lab_delay="2h", repeats="keep")) == 240
