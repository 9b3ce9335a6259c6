"""The edge node, on Mosquitto, as Eclipse Tahu's client sees it."""

import asyncio
import json
import signal
import subprocess
import threading
import time
from contextlib import asynccontextmanager
from pathlib import Path

import numpy as np
import pytest
from paho.mqtt import publish

from softsensor.config import parse
from softsensor.daemon.outputs.sparkplug import EdgeNode
from softsensor.events import Predictions, UsageError
from softsensor.wire.sparkplug_payload import birth_number
from softsensor.wire.sparkplug_schema import Payload
from tests.broker import Broker, Client, Daemon
from tests.daemon import tank
from tests.support import require, wait_for

OUTPUT = {"format": "sparkplug", "group": "Plant"}
SENSORS = {"butane": {"inputs": ["TI101"], "unit": "mol %", "spec": {"max": 9}}}
REBIRTH = {"name": "Node Control/Rebirth", "type": "Boolean", "value": True}


class Host:
    def __init__(self, broker):
        script = Path(__file__).with_name("sparkplug_host.js")
        command = [require("node", package="nodejs"), script, broker.url, "Plant", "softsensor"]
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True)
        assert self.process.stdout.readline(), "run `npm install` in tests/outputs"
        self.messages = []
        self.reader = threading.Thread(target=self._read)
        self.reader.start()

    def _read(self):
        for line in self.process.stdout:
            self.messages.append(json.loads(line))

    def of(self, *kinds):
        return [each for each in list(self.messages) if each["kind"] in kinds]

    def history(self, name):
        told = self.of("NBIRTH", "NDATA")
        return [metric for each in told for metric in each["metrics"] if metric["name"] == name]

    def sees(self, name):
        """The metric's value and quality."""
        for metric in self.history(name)[-1:]:
            return metric["value"], metric["properties"]["Quality"]["value"]
        return None

    def command(self, metric):
        print(json.dumps(metric), file=self.process.stdin, flush=True)


@pytest.fixture
def host(broker):
    host = Host(broker)
    with host.process:
        yield host
        host.process.terminate()
        host.reader.join()


@asynccontextmanager
async def edge_node(broker, folder, output=OUTPUT, mqtt=None, **more):
    document = {"sensors": SENSORS, "outputs": [output], "state_dir": str(folder)}
    config = parse(document | {"mqtt": {"url": broker.url} | (mqtt or {})} | more)
    node = EdgeNode(config.outputs[0], config)
    await node.start()
    try:
        yield node
    finally:
        await node.stop()


async def until(condition):
    return await asyncio.to_thread(wait_for, condition, 20)


def estimate(value, status=0, reasons=(), at=None, lasts=600):
    at = at or time.time()
    columns = [np.array([each]) for each in (at, value, value - 1, value + 1, status)]
    outlook = {"off_spec": np.array([0.25]), "heading": np.array([value + 3])}
    return [Predictions("butane", *columns, [reasons], np.array([at + lasts]), **outlook)]


def bd_seq(message):
    return next(each["value"] for each in message["metrics"] if each["name"] == "bdSeq")


def test_a_host_sees_each_estimate_with_its_quality(broker, host, tmp_path):
    async def run():
        async with edge_node(broker, tmp_path) as node:
            (birth,) = await until(lambda: host.of("NBIRTH"))
            assert (birth["seq"], bd_seq(birth)) == (0, 0)
            assert REBIRTH.items() - birth["metrics"][1].items() == {("value", True)}
            assert all(each["timestamp"] for each in birth["metrics"])
            assert host.history("butane/low")[0]["properties"]["engUnit"]["value"] == "mol %"
            assert host.sees("butane/value") == (None, 0)
            assert host.sees("butane/status") == (2, 192)

            for status, reasons, value, high in [
                (0, (), (2.5, 192), (3.5, 192)),
                (1, ("wide", "späte labs"), (2.5, 500), (3.5, 500)),
                (2, ("stale",), (None, 0), (None, 0)),
            ]:
                node.publish(estimate(2.5, status, reasons))
                await until(lambda: host.sees("butane/status") == (status, 192))  # noqa: B023
                assert (host.sees("butane/value"), host.sees("butane/high")) == (value, high)
                assert host.sees("butane/reasons") == ("; ".join(reasons), 192)

            for value in range(300):
                node.publish(estimate(value))
                await asyncio.sleep(0.001)
            await until(lambda: host.sees("butane/value") == (299, 192))
            numbers = [each["seq"] for each in host.of("NBIRTH", "NDATA")]
            assert numbers == [n % 256 for n in range(len(numbers))]
            assert len(numbers) > 256
            assert host.sees("butane/off_spec") == (0.25, 192)
            assert host.sees("butane/heading") == (302, 192)
            assert len(host.history("butane/status")) == 5  # only changes are sent

            with Client(broker) as stranger:
                stranger.publish("spBv1.0/Plant/NCMD/softsensor", b"")
            host.command({"name": "butane/value", "type": "Double", "value": 7})
            host.command(REBIRTH | {"value": False})
            await until(lambda: len(host.of("NCMD")) == 3)
            await asyncio.sleep(0.05)
            assert len(host.of("NBIRTH")) == 1
            host.command(REBIRTH)
            (rebirth,) = await until(lambda: host.of("NBIRTH")[1:])
            assert (rebirth["seq"], bd_seq(rebirth)) == (0, 0)
            assert len(rebirth["metrics"]) == len(birth["metrics"])
            assert host.sees("butane/value") == (299, 192)

    asyncio.run(run())


@pytest.mark.parametrize(("clock", "ahead"), [("wall", 0), ("data", -1e7), ("data", 1e7)])
def test_an_estimate_turns_bad_when_it_expires(broker, host, tmp_path, clock, ahead):
    async def run():
        async with edge_node(broker, tmp_path, clock=clock) as node:
            await until(lambda: host.of("NBIRTH"))
            node.publish(estimate(2.5, at=time.time() + ahead, lasts=0.4))
            await until(lambda: len(host.history("butane/value")) == 3)

    asyncio.run(run())
    born, good, expired = host.history("butane/value")
    assert good["value"] == 2.5
    assert born["timestamp"] < good["timestamp"] < expired["timestamp"]
    assert host.sees("butane/value") == (None, 0)
    assert host.sees("butane/status") == (2, 192)
    assert "expired" in host.sees("butane/reasons")[0]


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_each_connection_has_its_own_birth_and_death(tmp_path, protocol):
    def numbers(kind):
        payloads = client.payloads(f"spBv1.0/Plant/{kind}/softsensor")
        return list(dict.fromkeys(birth_number(Payload.FromString(each)) for each in payloads))

    async def run():
        mqtt = {"protocol": protocol, "client_id": "unit"}
        async with edge_node(broker, tmp_path, mqtt=mqtt):
            await until(lambda: numbers("NBIRTH") == [255])
            # A client with the same id makes the broker drop the node.
            publish.single("x", hostname="127.0.0.1", port=broker.port, client_id="unit-spb0")
            await until(lambda: numbers("NBIRTH") == [255, 0])
        async with edge_node(broker, tmp_path, mqtt=mqtt):
            await until(lambda: numbers("NBIRTH") == [255, 0, 1])
        await until(lambda: numbers("NDEATH")[-2:] == [0, 1])

    (tmp_path / "spb0.bdseq").write_text("254")
    with Broker(tmp_path / "b", "log_type all") as broker, Client(broker, "spBv1.0/#") as client:
        asyncio.run(run())
        log = broker.log
    assert not Payload.FromString(client.payloads("+/+/NDEATH/+")[0]).HasField("seq")
    assert log.count(f"as unit-spb0 (p{5 if protocol == '5' else 2}, c1, k15)") == 3
    assert log.count("(r0, q1).") == 3  # the wills
    assert log.count("spBv1.0/Plant/NCMD/softsensor (QoS 1)") == 3
    assert log.count("Received PUBLISH from unit-spb0 (d0, q1, r0") == 2  # the clean stops


def test_it_lives_only_while_the_primary_host_is_online(broker, host, client, tmp_path):
    def state(**payload):
        client.publish("spBv1.0/STATE/scada", payload, retain=True)

    async def run():
        state(online="perhaps")
        async with edge_node(broker, tmp_path, OUTPUT | {"primary_host": "scada"}) as node:
            node.publish(estimate(1))
            await until(lambda: "-spb0" in broker.log)
            await asyncio.sleep(0.2)
            assert not host.messages
            state(online=True, timestamp=20)
            await until(lambda: host.sees("butane/value") == (1, 192))
            state(online=False, timestamp=10)  # the will of an earlier connection
            await asyncio.sleep(0.1)
            node.publish(estimate(2))
            await until(lambda: host.sees("butane/value") == (2, 192))
            state(online=False, timestamp=20)
            await until(lambda: host.of("NDEATH"))
            state(online=True, timestamp=30)
            await until(lambda: [bd_seq(each) for each in host.of("NBIRTH")] == [0, 1])

    asyncio.run(run())


def test_a_stalled_broker_gets_the_newest_estimate_and_no_backlog(broker, tmp_path):
    def values():
        messages = map(Payload.FromString, client.payloads("+/+/NDATA/+"))
        return [m.double_value for each in messages for m in each.metrics if b"/value" in m.name]

    async def run():
        async with edge_node(broker, tmp_path) as node:
            await until(lambda: client.messages)
            broker.process.send_signal(signal.SIGSTOP)
            try:
                for value in range(300):
                    node.publish(estimate(value, reasons=(f"{value:200000}",)))
                    await asyncio.sleep(0.001)
            finally:
                broker.process.send_signal(signal.SIGCONT)
            await until(lambda: 299 in values())

    with Client(broker, "spBv1.0/#") as client:
        asyncio.run(run())
    assert len(values()) < 200  # the rest did not fit the socket's buffers


def test_the_daemon_does_not_read_its_own_node_and_leaves_a_will(broker, host, client, tmp_path):
    feeds = [{"topic": tank.MEASUREMENTS}, {"topic": "spBv1.0/#", "format": "sparkplug"}]
    config = tank.DATA | {"measurements": feeds, "outputs": [OUTPUT]}
    with Daemon(tmp_path, broker, config) as daemon:
        wait_for(lambda: host.of("NBIRTH"))
        for n in range(5, 200, 10):
            client.publish(tank.LABS, tank.lab(n))
        broker.flood(tank.rows(0, 200))
        wait_for(lambda: tank.has_predicted(client, 199))
        wait_for(lambda: host.sees("level/value")[0] == client.predictions()[-1]["value"])
        assert host.sees("level/value")[0] == pytest.approx(tank.lab(199)["value"], abs=1)
        assert daemon.metric("softsensor_messages_total", connection="measurements") == 200
        assert not host.of("NDEATH")
        daemon.kill()
        assert bd_seq(wait_for(lambda: host.of("NDEATH"))[0]) == 0


@pytest.mark.parametrize("key", ["group", "node", "primary_host"])
@pytest.mark.parametrize("name", ["", " ", "a/b", "a+", "#", "a\0", "x" * 201])
def test_an_id_must_be_one_level_of_a_topic(key, name):
    with pytest.raises(UsageError, match=key):
        parse({"sensors": SENSORS, "outputs": [OUTPUT | {key: name}]})
