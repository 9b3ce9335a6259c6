"""The simulated column, published all at once, must give what `replay` gives."""

import csv

import numpy as np
import pytest

from softsensor.demo.plant import SENSOR, TAGS, Column
from softsensor.events import iso
from tests.broker import Daemon
from tests.support import wait_for

CONFIG = {"clock": "data", "sensors": {SENSOR: {"inputs": list(TAGS)}}}


def test_the_daemon_reproduces_replay_and_beats_the_last_lab(broker, client, tmp_path):
    plant = Column(seed=3, lab_every=3600, lab_delay=1800).record(3000)
    rows = [
        (iso(t), dict(zip(TAGS, x, strict=True)))
        for t, x in zip(plant.time, plant.values, strict=True)
    ]
    whole = [{"time": time, "values": values} for time, values in rows[:1500]]
    by_tag = [{"time": time, "values": {tag: x[tag]}} for time, x in rows[1500:] for tag in x]

    messages = [(each["time"], "plant/measurements/column", each) for each in whole + by_tag]
    for lab in plant.labs:
        result = {"sensor": SENSOR, "value": lab.value, "sampled_at": lab.sampled_at}
        at = iso(lab.reported_at)
        messages.append((at, "plant/labs/column", result | {"reported_at": at}))
    # Each lab goes just before the first row that it counts for, and must not be overtaken.
    messages.sort(key=lambda message: message[:2])

    with Daemon(tmp_path, broker, CONFIG) as daemon:
        broker.flood(message[1:] for message in messages)
        wait_for(lambda: len(client.payloads("softsensor/+/status")) == len(rows), timeout=180)

        rmse = daemon.metric("softsensor_rmse", sensor=SENSOR)
        assert rmse < 0.7 * daemon.metric("softsensor_last_lab_rmse", sensor=SENSOR)
        assert daemon.metric("softsensor_retrains_total") >= 3
        assert daemon.metric("softsensor_predictions_published_total") == len(rows)
        assert daemon.metric("softsensor_messages_dropped_total") == 0
        daemon.command("lab export", "--output", tmp_path / "labs.csv")
        learned = daemon.sensor(SENSOR)["labs_learned"]
        live = client.predictions()

    with (tmp_path / "rows.csv").open("w", newline="") as file:
        csv.writer(file).writerows([["time", *TAGS], *([time, *x.values()] for time, x in rows)])
    files = {"--measurements": "rows.csv", "--labs": "labs.csv", "--output": "output.csv"}
    daemon.command("replay", *(f"{option}={tmp_path / name}" for option, name in files.items()))
    with (tmp_path / "output.csv").open(newline="") as file:
        replayed = list(csv.DictReader(file))

    assert [each["quality"] for each in live] == [each["quality"] for each in replayed]
    for column in ("value", "low", "high"):
        assert np.array([each[column] for each in live], float) == pytest.approx(
            [float(each[column] or "nan") for each in replayed],
            abs=0.001 * plant.truth.std(),
            nan_ok=True,
        )
    bare = [float(payload) for payload in client.payloads("softsensor/+/value")]
    assert bare == [each["value"] for each in live if each["quality"] != "bad"]
    verdicts = [each["detail"]["verdict"] for each in client.events() if each["kind"] == "lab"]
    assert verdicts.count("learned") == learned >= len(plant.labs) - 2
