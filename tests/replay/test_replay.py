import re
from datetime import datetime
from pathlib import Path

import numpy as np
import pytest
from msgspec.structs import replace

from softsensor.demo.plant import HOUR, SENSOR
from softsensor.events import Predictions
from softsensor.files import spool
from softsensor.replay.output import write_header, write_rows
from softsensor.store import Store
from tests.replay.exports import (
    FILES,
    load_csv,
    replay,
    save_config,
    save_csv,
    save_history,
    softsensor,
)


@pytest.fixture
def short(plant):
    """Twelve hours of the plant, saved."""
    save_config(sensors={SENSOR: {"inputs": list(plant.tags)}})
    save_history(plant.time[:720], plant.tags, plant.values[:720], plant.labs[:11])


def column(rows, name):
    return np.array([float(row[name] or "nan") for row in rows])


def test_the_output_and_the_closing_table(plant):
    save_config(sensors={SENSOR: {"inputs": list(plant.tags)}})
    save_history(plant.time, plant.tags, plant.values, plant.labs)
    text = replay("--report", "new/report.html")

    rows = load_csv("o.csv")
    assert list(rows[0]) == ["time", "sensor", "value", "low", "high", "quality", "reasons"]
    assert [datetime.fromisoformat(row["time"]).timestamp() for row in rows] == list(plant.time)
    assert (rows[0]["value"], rows[0]["quality"], rows[-1]["quality"]) == ("", "bad", "good")

    count, ours, last, mean = map(
        float, re.search(rf"{SENSOR}((?: +[\d.]+){{4}})", text)[1].split()
    )
    results = np.array([lab.value for lab in plant.labs])
    estimates = column(rows, "value")[
        np.searchsorted(plant.time, [x.sampled_at for x in plant.labs])
    ]
    scored = range(len(results) - int(count), len(results))
    errors = [[estimates[i], results[i - 1], results[:i].mean()] - results[i] for i in scored]
    assert [ours, last, mean] == pytest.approx(np.sqrt(np.mean(np.square(errors), 0)), rel=1e-3)
    assert ours < last / 2
    assert f"{len(plant.labs)} learned" in text
    assert SENSOR in Path("new/report.html").read_text()
    assert not Path("state").exists()


@pytest.mark.parametrize("seed", range(3))
def test_cutting_the_files_leaves_the_earlier_output_unchanged(plant, monkeypatch, seed):
    monkeypatch.setattr(spool, "PAGE_CELLS", 1000)
    monkeypatch.setattr(spool, "BLOCK_CELLS", 3000)
    random = np.random.default_rng(seed)
    time, values = plant.time[:1800], plant.values[:1800].copy()
    values[random.random(values.shape) < 0.1] = np.nan
    values[random.random(values.shape) < 0.002] = np.inf
    labs = [replace(x, reported_at=x.reported_at + random.uniform(0, 2 * HOUR)) for x in plant.labs]
    for early, late in (5, 20), (18, 24):
        labs.append(replace(labs[early], value=4.0, reported_at=labs[late].reported_at))
    labs.append(replace(labs[9], withdrawn=True, reported_at=labs[22].reported_at))
    labs += [replace(lab, sensor="other") for lab in labs[:20:2]]
    save_config(sensors={SENSOR: {"inputs": list(plant.tags)}, "other": {"inputs": ["reflux"]}})

    def output(until):
        kept = time <= until
        save_history(
            time[kept], plant.tags, values[kept], [x for x in labs if x.reported_at <= until]
        )
        replay()
        return load_csv("o.csv")

    whole = output(np.inf)
    for until in (random.uniform(time[0], time[600]), random.uniform(time[1000], time[-1])):
        part = output(until)
        assert len(part) == 2 * np.sum(time <= until)
        assert part == whole[: len(part)]


@pytest.mark.parametrize(("offset", "scale"), [(1e9, 1), (0, 1e-12), (0, 1e12)])
def test_digits_suit_any_offset_and_scale(offset, scale):
    value = offset + scale * np.array([1 / 3, 2 / 3, np.nan])
    time, status = np.array([0, 0.25, 1.000001]), np.zeros(3, np.int8)
    predictions = Predictions(
        "a", time, value, value - scale, value + scale, status, [()] * 3, time
    )
    with Path("o.csv").open("wb", buffering=0) as file:
        write_header(file, with_spec=False)
        write_rows(file, [predictions])
    rows = load_csv("o.csv")
    np.testing.assert_allclose(column(rows, "value"), value, rtol=0, atol=1e-6 * scale)
    assert [row["time"][17:] for row in rows] == ["00Z", "00.250Z", "01.000001Z"]


def test_names_stay_text_in_a_spreadsheet_and_on_the_terminal():
    save_config(sensors={"=A1[red]": {"inputs": ["@SUM(1);=2"]}})
    save_csv("m.csv", [["time", "@SUM(1);=2"], [1_767_225_600, 1], [1_767_229_200, "Bad"]])
    save_csv("l.csv", [["time", "reported_at", "value"], [1_767_225_600, 1_767_225_600, 1]])
    assert "Labs of =A1[red]" in replay()
    row = load_csv("o.csv")[-1]
    assert row["sensor"] == "'=A1[red]"
    assert "@SUM(1);'=2" in row["reasons"]
    assert not any(part.strip().startswith(("=", "@")) for part in row["reasons"].split(";"))


def test_several_files_and_one_table(plant, short):
    replay()
    expected = load_csv("o.csv")
    head, *body = Path("m.csv").read_text().splitlines(keepends=True)
    Path("a.csv").write_text(head + "".join(body[300:]))
    Path("b.csv").write_text(head + "".join(body[:300]))
    softsensor(
        "replay",
        "--measurements",
        "a.csv",
        "b.csv",
        "c.yaml",
        "--labs",
        "l.csv",
        "--output",
        "o.csv",
    )
    assert load_csv("o.csv") == expected

    results = np.full(720, np.nan)
    results[60::60] = [lab.value for lab in plant.labs[:11]]
    table = np.column_stack([plant.values[:720], results])
    save_history(plant.time[:720], [*plant.tags, SENSOR], table, [])
    save_config(sensors={SENSOR: {"inputs": list(plant.tags)}}, lab_delay="30m")
    softsensor("replay", "c.yaml", "--measurements", "m.csv", "--output", "o.csv")
    assert load_csv("o.csv") == expected


@pytest.mark.parametrize("name", ["m.csv", "./l.csv", "c.yaml", "link.csv", "hard.csv"])
def test_no_input_is_overwritten(short, folder, name):
    Path("link.csv").symlink_to("m.csv")
    Path("hard.csv").hardlink_to("l.csv")
    before = Path(name).read_bytes()
    for option in ("--output", "--report"):
        assert "would overwrite" in softsensor("replay", "c.yaml", *FILES, option, name, status=2)
    assert Path(name).read_bytes() == before


def test_a_failed_run_leaves_the_earlier_output(short, folder):
    Path("o.csv").write_text("earlier")
    with Path("m.csv").open("a") as file:
        file.write("2026-13-01,1\n")
    assert "m.csv, line 722" in replay("--report", "r.html", status=2)
    assert Path("o.csv").read_text() == "earlier"
    assert {path.name for path in folder.iterdir()} == {"c.yaml", "m.csv", "l.csv", "o.csv"}


def test_lines_and_problems_are_told(plant, short):
    files = {"measurements": {"between_points": "line"}}
    save_config(sensors={SENSOR: {"inputs": list(plant.tags)}}, files=files)
    with Path("l.csv").open("a") as file:
        file.write(f"{SENSOR},2026-01-01T03:30:00Z,2026-01-01T04:00:00Z,spilt,\n")
    for text in (replay("--report", "r.html"), Path("r.html").read_text()):
        assert "joined by lines" in text or '"joined_by_lines":true' in text
        assert "spilt" in text


def test_a_failed_retrain_is_told_and_stops_nothing(short, monkeypatch):
    monkeypatch.setattr("softsensor.engine.training.fit", lambda job: 1 / 0)
    assert "ZeroDivisionError" in replay()
    assert load_csv("o.csv")[-1]["value"]


def test_saving_state_never_loses_a_stored_lab(plant, short):
    replay("--save-state")
    save_history(plant.time[:720], plant.tags, plant.values[:720], plant.labs[:5])
    assert "0 labs were given inputs, and 0 added" in replay("--save-state")
    with Store.open(Path("state")) as store:
        assert [record.lab.value for record in store.labs()] == [x.value for x in plant.labs[:11]]
