import subprocess
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from softsensor.readouts import TagView
from softsensor.views.detail import current
from softsensor.views.metrics import render
from tests.support import require
from tests.views.samples import HOSTILE, NOW, connected, latest, newborn, trained, under_approval

STORED = Path(__file__).with_name("metrics.txt")
OUTLOOK = {"off_spec": 0.01, "heading": 0.52, "heading_off_spec": 0.7, "heading_by": NOW + 600}
ESTIMATES = {"prediction", "prediction_low", "prediction_high", "candidate_prediction"}


def whole_page():
    stats = connected()
    stats.measurements.messages, stats.labs.reconnects = 1200, 2
    stats.rejected["malformed"] += 3
    stats.bad_values["bad_quality"] += 4
    for seconds in (2**-12, 2**-8, 64):
        stats.latency.observe(seconds)
    butane = trained(spec_min=0.1, spec_max=0.5, prediction=latest(**OUTLOOK))
    return render([butane, newborn(), under_approval()], stats).decode()


def samples(view, stats=None):
    page = render([current(view)], stats or connected()).decode()
    return [each for family in text_string_to_metric_families(page) for each in family.samples]


def values(view):
    return {each.name.removeprefix("softsensor_"): each.value for each in samples(view)}


def test_the_page_is_as_stored(tmp_path):
    ours = "".join(line for line in whole_page().splitlines(True) if "softsensor_" in line)
    (tmp_path / STORED.name).write_text(ours)
    assert ours == STORED.read_text(), f"if the change is meant, copy {tmp_path / STORED.name}"


def test_the_page_follows_the_conventions():
    promtool = require("promtool", package="prometheus")
    result = subprocess.run(
        [promtool, "check", "metrics"], input=whole_page(), capture_output=True, text=True
    )
    assert (result.returncode, result.stderr) == (0, "")


def test_the_docs_list_every_metric():
    docs = (Path(__file__).parents[2] / "docs/monitoring.md").read_text()
    types = [line.split()[2] for line in STORED.read_text().splitlines() if "# TYPE" in line]
    assert [name for name in types if f"`{name.removeprefix('softsensor_')}`" not in docs] == []


def test_an_uncertain_estimate_is_shown_and_marked():
    shown = values(under_approval(prediction=latest(quality="uncertain")))
    assert shown.keys() >= ESTIMATES
    assert (shown["prediction"], shown["quality"]) == (0.412, 1)


@pytest.mark.parametrize(
    "change",
    [{"prediction": latest(quality="bad")}, {"now": NOW + 31}, {"prediction": None}],
    ids=["bad", "expired", "none yet"],
)
def test_an_estimate_that_must_not_be_used_is_absent(change):
    shown = values(under_approval(**change))
    assert not ESTIMATES & shown.keys()
    assert shown["quality"] == 2


def test_ages_keep_rising_through_silence():
    early, late = values(trained(now=NOW + 100)), values(trained(now=NOW + 700))
    ages = [name for name in early if name.endswith("_age_seconds")]
    assert {late[name] - early[name] for name in ages} == {600}


def test_a_new_sensor_claims_no_error():
    assert not {"rmse", "bias", "coverage_ratio", "last_lab_rmse"} & values(newborn()).keys()


def test_names_stay_text():
    name = HOSTILE + '"} 1\nfake_metric{a="ü'
    found = samples(trained(name=name, tags=[TagView(name, 1.0, "stale")]))
    health = [each.labels for each in found if each.name == "softsensor_input_health"]
    assert health == [{"sensor": name, "tag": name}]
    assert "fake_metric" not in {each.name for each in found}


def test_a_latency_on_a_bound_counts_in_its_bucket():
    stats = connected()
    for seconds in (0.001, 0.0011, 1e6):
        stats.latency.observe(seconds)
    buckets = {s.labels["le"]: s.value for s in samples(trained(), stats) if "le" in s.labels}
    assert [buckets[le] for le in ("0.0005", "0.001", "0.0025", "10.0", "+Inf")] == [0, 1, 2, 2, 3]
