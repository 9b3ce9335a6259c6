import re
from pathlib import Path

import numpy as np
import pytest

from softsensor.demo.plant import SENSOR
from softsensor.events import Lab, iso
from softsensor.files import Problems
from softsensor.replay.selection import Selection
from softsensor.store import Store
from tests.replay.exports import load_csv, replay, save_config, save_history


def test_a_selection_is_the_same_as_files_without_the_rest(plant):
    save_config(sensors={SENSOR: {"inputs": list(plant.tags)}}, timezone="Europe/Berlin")
    time = plant.time
    labs = [x for x in plant.labs if time[100] <= x.sampled_at and x.reported_at <= time[1450]]
    kept = labs[:5] + labs[8:15] + labs[17:]
    save_history(time[100:1451], plant.tags, plant.values[100:1451], kept)
    replay()
    expected = load_csv("o.csv")

    save_history(time, plant.tags, plant.values, plant.labs)
    options = ["--from", "2026-01-01 02:40", "--until", iso(time[1450]), "--save-state"]
    for first, last in (5, 7), (15, 16):
        options += ["--exclude", f"{iso(labs[first].sampled_at)}/{iso(labs[last].sampled_at)}"]
    assert f"--exclude ({len(plant.labs) - len(kept)} times)" in replay(*options)
    assert load_csv("o.csv") == expected
    with Store.open(Path("state")) as store:
        assert [x.lab.value for x in store.labs()] == [x.value for x in kept]


def test_a_corrected_time_and_a_composite_count_where_they_fall():
    moved_in = [Lab("s", 5, 1, 6, id="a"), Lab("s", 15, 1, 30, id="a")]
    moved_out = [Lab("s", 15, 1, 16, id="b"), Lab("s", 25, 1, 30, id="b")]
    composite = Lab("s", 22, 1, 23, sampled_from=19)
    labs = [*moved_in, *moved_out, composite]
    assert Selection(excluded=((10, 20),)).labs(labs, Problems()) == moved_out


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--from 2027-01-01T00:00Z", "the files run from 2026-01-01T00:00:00Z"),
        ("--from 2026-01-02T00:00Z --until 2026-01-01T00:00Z", "must end after it starts"),
        ("--until soon", "cannot read the time"),
        ("--exclude 2026-01-01T00:00Z", "cannot read --exclude"),
        ("--exclude 2026-01-01T00:00Z/", "cannot read the time"),
    ],
)
def test_a_period_that_makes_no_sense_is_refused(plant, options, cause):
    save_config(sensors={SENSOR: {"inputs": ["feed"]}})
    save_history(plant.time[:99], plant.tags, plant.values[:99], plant.labs)
    assert cause in replay(*options.split(), status=2)
    assert not Path("o.csv").exists()


def test_the_good_estimates_are_scored_apart(plant):
    save_config(sensors={SENSOR: {"inputs": list(plant.tags)}})
    save_history(plant.time, plant.tags, plant.values, plant.labs)
    text, rows = replay("--report", "r.html"), load_csv("o.csv")
    scored = plant.labs[-int(re.search(rf"{SENSOR} +(\d+)", text)[1]) :]
    at_labs = [(rows[np.searchsorted(plant.time, x.sampled_at)], x.value) for x in scored]
    errors = [float(row["value"]) - value for row, value in at_labs if row["quality"] == "good"]
    assert 0 < len(errors) < len(scored)
    share = np.mean([row["quality"] == "good" for row in rows])
    error = np.sqrt(np.mean(np.square(errors)))
    assert f"{share:.0%} of all, with an error of {error:.4g} at {len(errors)} of" in text
    assert f'"good_labs":{len(errors)},' in Path("r.html").read_text()
