"""`init` and `check --connect`."""

import re
from pathlib import Path

import numpy as np
import pytest
import yaml

from softsensor.config import load
from softsensor.events import Lab
from tests.replay.exports import FILES, replay, save_config, save_csv, save_history, softsensor

START = 1_767_225_600.0


def init(*options, status=0):
    return softsensor("init", "c.yaml", *options, status=status)


def test_tags_are_ranked_by_what_they_add():
    random, rows = np.random.default_rng(0), 6000
    time = START + 600 * np.arange(rows)
    signal, disturbance, *noise = random.normal(size=(42, rows // 4)).repeat(4, axis=1)
    tags = {f"noise{index}": each for index, each in enumerate(noise[:30])}
    tags |= {f"drift{index}": each.cumsum() for index, each in enumerate(noise[30:])}
    # The pressure alone says nothing, but corrects the temperature. Both act an hour later.
    tags |= {"pressure": 1e9 + disturbance, "temperature": signal + disturbance}
    tags |= {"flat": np.ones(rows), "dead": np.full(rows, np.inf), "butane": np.roll(signal, 6)}
    labs = [Lab("butane", time[i], signal[i - 6], time[i]) for i in range(24, rows, 12)]
    save_history(time, list(tags), np.column_stack(list(tags.values())), labs)

    init(*FILES, "--inputs", 5)
    inputs = load(Path("c.yaml")).sensors["butane"].inputs
    assert inputs[:2] == ["temperature", "pressure"]
    assert len(inputs) == 5
    text = Path("c.yaml").read_text()
    assert re.search(r"- temperature +# \+0\.[67]\d, (42|60|84)[.\d]* min before", text)
    assert re.search(r"# - flat +# constant", text)
    assert re.search(r"# - butane +# left out: named like a lab result", text)


@pytest.mark.parametrize(("count", "inputs"), [(50, 30), (200, 40), (400, 60)])
def test_more_labs_afford_more_inputs(count, inputs):
    values, time = (
        np.random.default_rng(0).normal(size=(count, 65)),
        START + 3600 * np.arange(count),
    )
    labs = [Lab("butane", t, row.sum(), t + 600) for t, row in zip(time, values, strict=True)]
    save_history(time, [f"TI{index}" for index in range(65)], values, labs)
    init(*FILES)
    assert len(load(Path("c.yaml")).tags) == inputs


def test_counters_and_lab_results_are_left_out_with_the_reason():
    random, rows = np.random.default_rng(0), np.arange(2400)
    time, sample = START + 600 * rows, rows // 48 * 48  # a lab every 8 h, reported after 2 h
    truth, other = random.normal(size=(2, len(rows))).cumsum(axis=1)
    fair = {
        "TI101": truth + random.normal(size=len(rows)),
        "analyser": truth[rows // 3 * 3 - 2],
        "setpoint": -truth[(rows - 12) // 48 * 48],  # moved when each result comes
        "fouling": np.round(1 + rows / 4000, 2),
        "charged": (1 + random.random(len(rows))).reshape(-1, 96).cumsum(axis=1).ravel(),
    }
    unfair = {
        "Row": (rows, "a counter"),
        "N1": (rows + 7, "a counter"),
        "FQ102": (random.random(len(rows)).cumsum(), "a counter"),
        "FQ103": (random.random(len(rows)).cumsum() % 700, "a counter"),  # it rolls over
        "FQ104": (random.random(len(rows)).cumsum() * (rows != 900), "a counter"),  # a dropout
        "RVP": (other, "named like a lab result"),
        "AI1": (other[sample], "a lab result"),
        "AI2": (np.where(rows == sample + 1, other, np.nan), "a lab result"),
        "AI3": (np.interp(rows, rows[::48], truth[::48]), "a copy"),
        "AI4": (truth[(rows - 12) // 48 * 48], "a copy"),
    }
    tags = fair | {tag: values for tag, (values, _) in unfair.items()}
    labs = [Lab("butane", time[i], truth[i], time[i] + 7200) for i in rows[::48]]
    labs.append(Lab("RVP", time[5], 60.0, time[9]))
    save_history(time, list(tags), np.column_stack(list(tags.values())), labs)

    init(*FILES, "--sensor", "butane")
    assert set(load(Path("c.yaml")).tags) == set(fair)
    for tag, (_, reason) in unfair.items():
        assert re.search(rf"# - {tag} +# left out: {reason}", Path("c.yaml").read_text())

    save_history(time, ["N1"], rows[:, None], labs)
    assert "no column is left as an input after N1 (a counter" in init(*FILES, "--force", status=2)


@pytest.mark.parametrize(
    ("heading", "tags"),
    [("Average", {"TI101", "FI102"}), ("PV", {"TI101", "FI102"}), ("Flow", {"Flow"})],
)
def test_a_file_names_its_tag_unless_the_heading_does(heading, tags):
    for name, first in ("TI101", 0), ("FI102", 24):
        rows = [[START + 3600 * i, i % 7] for i in range(first, first + 24)]
        save_csv(f"{name}.csv", [["time", heading], *rows])
    save_csv("l.csv", [["time", "butane"], [START, 0.3]])
    init("--measurements", "TI101.csv", "FI102.csv", "--labs", "l.csv", "--lab-delay", "1h")
    assert set(load(Path("c.yaml")).tags) == tags


def test_init_asks_for_each_setting_and_keeps_it():
    tags = ["NO", "0101", "A: b #c (°C)", "=x"]
    stamps = [f"03/04/2026 {hour:02}:00" for hour in range(24)]
    rows = [[stamp, i % 11, i % 3, i % 5, i % 7, "fine"] for i, stamp in enumerate(stamps)]
    save_csv("m.csv", [["Date", *tags, "Remark"], *rows])
    labs = [[i, f"2026-04-03 {i:02}:00", i % 5 + 10, "AB"] for i in range(24)]
    save_csv("l.csv", [["Sample no.", "Sampled", "C3/C4 ratio (%)", "Analyst"], *labs])

    options = list(FILES)
    for asked in "--timezone UTC", "--lab-delay 1h", "--set files.measurements.date_order=dmy":
        assert asked.rpartition("=" if "=" in asked else " ")[0] in init(*options, status=2)
        assert not Path("c.yaml").exists()
        options += asked.split()
    init(*options)

    sensors = yaml.safe_load(Path("c.yaml").read_bytes())["sensors"]
    assert list(sensors) == ["C3_C4_ratio"]
    assert sensors["C3_C4_ratio"]["unit"] == "%"
    assert sensors["C3_C4_ratio"]["inputs"][0] == "A: b #c"
    assert set(sensors["C3_C4_ratio"]["inputs"]) == {"NO", "0101", "A: b #c", "=x"}
    assert re.search(r"Labs of C3_C4_ratio: 2\d learned", replay())
    assert "--force" in init(*options, status=2)


def test_one_table_needs_the_name_of_the_lab_column():
    rows = [[START + 3600 * i, i, i % 3, i if i % 8 == 0 else ""] for i in range(24)]
    save_csv("m.csv", [["time", "TI101", "FI102", "butane"], *rows])
    options = "--measurements", "m.csv", "--lab-delay", "1h"
    assert "--sensor NAME; found TI101, FI102, butane" in init(*options, status=2)
    init(*options, "--sensor", "butane")
    assert load(Path("c.yaml")).tags == ("TI101", "FI102")
    assert "Not ranked" in Path("c.yaml").read_text()


def test_settings_may_name_sensors_and_tags():
    save_csv(
        "m.csv", [["Date", "TS"], *([f"2026-01-{day:02}", f"{day}.10"] for day in range(1, 29))]
    )
    save_csv("l.csv", [["Date", "C4"], *([f"2026-01-{day:02}", day] for day in range(1, 29))])
    options = *FILES, "--timezone", "UTC", "--sensor", "butane"
    assert "--set files.labs.names.butane=" in init(*options, status=2)
    keys = "labs.names.butane=C4", "labs.delays.butane=1d", "measurements.stepped=[TS]"
    init(*options, *(f"--set=files.{key}" for key in keys))
    assert load(Path("c.yaml")).tags == ("TS",)
    assert "Labs of butane: 27 learned" in replay()


@pytest.fixture
def gateway(client):
    """Retained, so that it is there whenever a command listens."""
    values = [
        {"id": f"PLC.{tag}", "v": 1.5, "q": True, "t": 1000 * START} for tag in ("TI101", "FI102")
    ]
    client.publish("gateway/a", {"timestamp": 1000 * START, "values": values}, retain=True)
    lab = {"sensor": "butane", "sampled_at": START, "value": 0.3}
    client.publish("lims/results", lab, retain=True)


def test_init_from_a_broker_then_check_it(broker, gateway):
    url = broker.url.replace("//", "//me:hunter2@")
    text = init("--broker", url, "--seconds", 1.5)
    assert "gateway/a (kepware, 1 heard): TI101, FI102" in text
    config = load(Path("c.yaml"))
    assert config.sensors["butane"].inputs == ["TI101", "FI102"]
    assert [(feed.topic, feed.format) for feed in config.measurements] == [("gateway/#", "kepware")]
    assert Path("c.yaml").stat().st_mode & 0o077 == 0

    text += softsensor("check", "c.yaml", "--connect", "--seconds", 1.5)
    assert re.search(r"FI102 +1 arrived, last 1\.5", text)
    assert re.search(r"butane +1 arrived, last 0\.3", text)
    assert "hunter2" not in text


def test_check_suggests_near_names(broker, gateway):
    save_config(
        sensors={"butane": {"inputs": ["TI101", "FI-102"]}},
        mqtt={"url": broker.url},
        measurements=[{"topic": "gateway/#", "format": "kepware"}],
    )
    text = softsensor("check", "c.yaml", "--connect", "--seconds", 1.5, status=1)
    assert re.search(r"FI-102 +not arriving; did you mean FI102\?", text)
