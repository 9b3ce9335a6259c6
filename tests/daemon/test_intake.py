"""Floods, nonsense, retained messages, changed topics and a jumping clock."""

import json
import sys
import time
from datetime import datetime

import psutil

from softsensor.daemon.inbox import CAPACITY
from softsensor.daemon.stream import MAX_PACKET
from tests.broker import Client, Daemon
from tests.daemon import tank
from tests.support import wait_for
from tests.wire.feeding import metric, sparkplug


def test_nonsense_is_counted_and_stops_nothing(broker, client, tmp_path):
    with Daemon(tmp_path, broker, tank.DATA) as daemon:
        for n in range(2000):
            client.paho.publish(tank.LABS, b"{" * (n % 2), qos=1)
        hostile = [b"\xff\xfe", b"[" * 100_000, b" " * (MAX_PACKET + 1), b'{"values": 7}']
        for payload in hostile:
            client.publish(tank.MEASUREMENTS, payload)
            client.publish(tank.LABS, payload)
        for stamp in (1000, time.time() + 86400):
            client.publish(tank.MEASUREMENTS, tank.row(0, stamp))
        client.publish(tank.LABS, [tank.lab(1), tank.lab(2, value="\x1b[2Jhigh")])
        broker.flood(tank.rows(0, 3))
        wait_for(lambda: daemon.sensor("level")["labs_learned"] == 1)

        assert daemon.metric("softsensor_messages_rejected_total") == 2000 + 2 * len(hostile) + 2
        assert daemon.metric("softsensor_messages_rejected_total", reason="too_large") == 2
        assert daemon.metric("softsensor_messages_rejected_total", reason="internal") is None
        assert len(daemon.log.splitlines()) < 50
        kept = json.loads(daemon.command("lab list", "--json", "--limit=5"))["unreadable"]
        assert "over the limit" in kept[2]["reason"]
        assert "high" in kept[4]["payload"]
        assert "could not be read" in daemon.command("lab list")


def test_a_flood_is_bounded_and_costs_no_lab(broker, client, tmp_path):
    with Daemon(tmp_path, broker, tank.DATA) as daemon:
        process = psutil.Process(daemon.process.pid)
        for n in range(10, 200, 10):
            client.publish(tank.LABS, tank.lab(n, reported_at=tank.stamp(n)))
        client.paho.unsubscribe("softsensor/#")
        # With its worker stopped the daemon can use no row, on however fast a machine.
        broker.flood(tank.rows(0, 200))
        wait_for(lambda: daemon.sensor("level")["labs_learned"] == 19)
        wait_for(lambda: not daemon.sensor("level")["retraining"])
        (worker,) = process.children()
        worker.suspend()
        try:
            daemon.command("retrain")
            broker.flood(tank.rows(200, 3000))
            before, padding = process.memory_info().rss, " " * (CAPACITY // 500)
            for burst in range(25):
                first = 3000 + 50 * burst
                broker.flood((t, json.dumps(r) + padding) for t, r in tank.rows(first, first + 50))
                client.publish(tank.LABS, tank.lab(300 + burst))
                wait_for(lambda: received(daemon) == first + 50)  # noqa: B023
            assert 700 < daemon.metric("softsensor_messages_dropped_total") < 2000
            assert process.memory_info().rss - before < 1.5 * CAPACITY
            assert "dropping the oldest" in daemon.log
        finally:
            worker.resume()
        wait_for(lambda: daemon.sensor("level")["labs_learned"] == 19 + 25)
        wait_for(lambda: daemon.metric("softsensor_backlog") == 0)
        assert daemon.sensor("level")["prediction"]["time"] == tank.stamp(first + 49)


def received(daemon):
    return daemon.metric("softsensor_messages_total", connection="measurements")


def test_restarts_with_a_retained_lab_and_other_topics(broker, client, tmp_path):
    def labs_received():
        return daemon.metric("softsensor_messages_total", connection="labs")

    with Daemon(tmp_path, broker, tank.DATA) as daemon:
        client.publish(tank.MEASUREMENTS, {"values": tank.readings(0)}, retain=True)
        client.publish(tank.LABS, tank.lab(5), retain=True)
        daemon.kill()
        for _ in range(3):
            daemon.start()
            wait_for(lambda: labs_received() and received(daemon))
            view = daemon.sensor("level")
            assert view["labs_learned"] + view["labs_held"] == 1
            wait_for(lambda: daemon.metric("softsensor_messages_rejected_total"))  # undated input
            assert daemon.stop() == 0

        client.publish(tank.LABS, tank.lab(6))  # it waits under the old subscription
        daemon.configure(tank.DATA | {"labs": [{"topic": "lims/#"}]})
        daemon.start()
        wait_for(lambda: labs_received() == 1)
        client.publish(tank.LABS, tank.lab(7))
        client.publish("lims/tank", tank.lab(8))
        wait_for(lambda: sum(daemon.sensor("level")["verdicts"].values()) == 2)
        assert labs_received() == 2
        found = json.loads(daemon.command("lab list", "--json"))
        assert [each["lab"]["sampled_at"] for each in found["labs"]] == [
            tank.stamp(5),
            tank.stamp(8),
        ]
        assert [json.loads(each["payload"]) for each in found["unreadable"]] == [tank.lab(6)]


def test_joining_a_sparkplug_session_midway(broker, client, tmp_path):
    def send(kind, n, *metrics):
        payload = sparkplug(*metrics, at=int(tank.stamp(n) * 1000))
        client.publish(f"spBv1.0/site/{kind}/edge", payload)

    def tags():
        return {tag["name"]: tag for tag in daemon.sensor("level")["tags"]}

    feed = {"topic": "spBv1.0/#", "format": "sparkplug", "rebirth": True}
    with (
        Client(broker, "spBv1.0/site/NCMD/edge") as node,
        Daemon(tmp_path, broker, tank.DATA | {"measurements": [feed]}) as daemon,
    ):
        for n in range(3):
            send("NDATA", n, metric(None, 1.0, alias=1))
        wait_for(lambda: daemon.metric("softsensor_messages_rejected_total") == 3)
        wait_for(lambda: node.messages)
        send("NBIRTH", 3, metric("heat", 50.0, alias=1), metric("flow", 10.0, alias=2))
        wait_for(lambda: tank.has_predicted(client, 3))
        daemon.reload()  # which must not forget the birth
        wait_for(lambda: "reloaded" in daemon.log)
        send("NDATA", 4, metric(None, 51.0, alias=1), metric(None, 11.0, alias=2))
        wait_for(lambda: (tags()["heat"]["value"], tags()["flow"]["value"]) == (51, 11))
        assert len(node.messages) == 1

        broker.stop()  # tags that report on change can no longer be trusted
        broker.start()
        wait_for(lambda: daemon.log.count("measurements: connected") == client.subscriptions == 2)
        send("NBIRTH", 5, metric("heat", 52.0, alias=1))
        send("NDATA", 6, metric(None, 53.0, alias=1))
        wait_for(lambda: tank.has_predicted(client, 5))
        assert tags()["flow"]["health"] != "ok"


SHIFTED = """
import pathlib, sys, time
from softsensor.cli import main
shift, real = pathlib.Path(sys.argv.pop(1)), time.time
time.time = lambda: real() + float(shift.read_text())
main()
"""


def test_the_wall_clock_steps_either_way(broker, client, tmp_path):
    def set_clock(seconds):
        (tmp_path / "next").write_text(str(seconds))
        (tmp_path / "next").replace(tmp_path / "shift")

    def predicted_live(shift):
        client.publish(tank.MEASUREMENTS, tank.row(len(sent), time.time() + shift))
        sent.append(time.time() + shift)
        latest = client.predictions()[-1:]
        return any(
            abs(datetime.fromisoformat(each["time"]).timestamp() - sent[-1]) < 30
            and not any("no live readings" in reason for reason in each["reasons"])
            for each in latest
        )

    def step_to(shift, labs):
        set_clock(shift)
        wait_for(lambda: predicted_live(shift))
        client.publish(tank.LABS, tank.lab(len(sent), sampled_at=sent[-1]))
        wait_for(lambda: predicted_live(shift) and daemon.sensor("level")["labs_learned"] == labs)

    set_clock(0)
    daemon, sent = Daemon(tmp_path, broker, tank.WALL), []
    try:
        daemon.start(program=[sys.executable, "-c", SHIFTED, tmp_path / "shift"])
        for labs, shift in enumerate([0, 7200, -7200], 1):
            step_to(shift, labs)
        silent = len(client.predictions())
        wait_for(lambda: len(client.predictions()) > silent + 1)  # the timer still runs
        assert daemon.metric("softsensor_mqtt_reconnects_total") == 0
        assert daemon.stop() == 0
    finally:
        daemon.kill()
