"""The loop of benchmarks/loop.py, closed through Mosquitto and the real daemon."""

import json
import queue

import pytest

from benchmarks import loop
from softsensor.demo.plant import SENSOR, TAGS
from softsensor.events import iso
from tests.broker import Broker, Daemon
from tests.plants import ratio
from tests.support import wait_for

SEED = 0  # not one of those that the tuning was found on
TUNING = loop.Tuning(proportional=2.0, integral=1.41)


@pytest.fixture
def broker(tmp_path):
    """Without this setting each round trip waits some 40 ms for an acknowledgement."""
    with Broker(tmp_path / "broker", "set_tcp_nodelay true") as running:
        yield running


def test_a_loop_on_the_estimate_has_half_the_variance_of_one_on_the_last_lab(
    tmp_path, broker, client
):
    config = {"clock": "data", "sensors": {SENSOR: {"inputs": list(TAGS), "control": loop.CONTROL}}}
    daemon = Daemon(tmp_path, broker, config)
    driver = loop.trained(SEED)
    driver.save_as(daemon.state_dir)

    predictions, reasons = queue.Queue(), set()
    client.paho.message_callback_add(
        f"softsensor/{SENSOR}/prediction", lambda _, __, m: predictions.put(json.loads(m.payload))
    )

    def report(lab):
        """Labs have a connection of their own, so wait until this one has overtaken the rows."""
        stored = daemon.sensor(SENSOR)
        times = {"sampled_at": iso(lab.sampled_at), "reported_at": iso(lab.reported_at)}
        client.publish("plant/labs/column", {"sensor": SENSOR, "value": lab.value, **times})
        wait_for(lambda: daemon.sensor(SENSOR)["verdicts"] != stored["verdicts"])

    def estimate(rows):
        for row in rows:
            for lab in row.labs:
                report(lab)
            payload = json.dumps({"time": iso(row.time), "values": row.readings})
            client.paho.publish("plant/measurements/column", payload)
        while (prediction := predictions.get(timeout=60))["time"] != iso(rows[-1].time):
            pass
        reasons.update(prediction["reasons"])
        return None if prediction["quality"] == "bad" else prediction["value"]

    with daemon:
        truth = loop.close(SEED, estimate, TUNING)

    tuning, least = loop.tune(loop.last_lab, [SEED])
    assert f"{loop.STUCK}: frozen" in reasons
    assert ratio(loop.variance(truth), least) <= 0.5
    assert truth.var() <= 0.5 * loop.close(SEED, loop.last_lab(SEED), tuning).var()
