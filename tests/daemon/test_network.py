"""The daemon comes back from whatever the broker and the network do."""

import asyncio
import contextlib
import socket
import threading

import pytest

from softsensor.config import parse
from softsensor.daemon.mqtt import Connection, listen
from softsensor.events import FatalError
from tests.broker import Broker, Client, Daemon
from tests.daemon import tank
from tests.support import wait_for


class Proxy:
    """Relays to the broker. What `spoil` returns for a connection's first bytes answers them."""

    def __init__(self, broker, spoil=lambda _: None):
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"mqtt://127.0.0.1:{self.listener.getsockname()[1]}"
        self.broker, self.spoil = broker, spoil
        self.links, self.dead = [], []
        threading.Thread(target=self._accept, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for link in (self.listener, *self.links):
            with contextlib.suppress(OSError):
                link.shutdown(socket.SHUT_RDWR)
            link.close()

    def cut(self):
        """The present connections stay open, and carry nothing more."""
        self.dead = list(self.links)

    def _accept(self):
        with contextlib.suppress(OSError):
            while near := self.listener.accept()[0]:
                self.links.append(near)
                first = near.recv(4096)
                if (answer := self.spoil(first)) is not None:
                    near.sendall(answer)
                    continue
                self.links.append(far := socket.create_connection(("127.0.0.1", self.broker.port)))
                far.sendall(first)
                for pair in ((near, far), (far, near)):
                    threading.Thread(target=self._relay, args=pair, daemon=True).start()

    def _relay(self, source, target):
        with contextlib.suppress(OSError):
            while (data := source.recv(65536)) and source not in self.dead:
                target.sendall(data)
            if source not in self.dead:
                target.shutdown(socket.SHUT_WR)


def wait_until_predicting(daemon, client, n):
    def answered():
        if daemon.healthy() and client.paho.is_connected():
            client.paho.publish(
                tank.MEASUREMENTS,
                f'{{"time": {tank.stamp(next(rows))}, "values": {{"flow": 1, "heat": 2}}}}',
            )
        return len(client.predictions()) > before

    before, rows = len(client.predictions()), iter(range(n, n + 2000))
    wait_for(answered)


def test_a_silent_listener_and_then_a_half_open_connection(broker, client, tmp_path):
    silences = [b"", b""]  # one for each of the daemon's connections
    with Proxy(broker, lambda _: silences.pop() if silences else None) as proxy:
        config = tank.DATA | {"mqtt": {"url": proxy.url, "keepalive": "2s", "protocol": "3.1.1"}}
        with Daemon(tmp_path, broker, config) as daemon:
            assert "the broker is silent" in daemon.log
            proxy.cut()
            client.publish(tank.LABS, tank.lab(1))  # the broker sends it into the void
            wait_for(lambda: daemon.sensor("level")["labs_held"] == 1)
            wait_until_predicting(daemon, client, 0)
            assert "stopped answering" in daemon.log


def test_broker_restarts(tmp_path):
    persistence = ["persistence true", f"persistence_location {tmp_path}/"]
    with (
        Broker(tmp_path / "broker", *persistence) as broker,
        Client(broker) as client,
        Daemon(tmp_path, broker, tank.DATA) as daemon,
    ):
        for restart in (1, 2):
            broker.stop()
            wait_for(lambda: not daemon.healthy())
            assert "NOT SUBSCRIBED" in daemon.command("status")
            assert "kept no session" not in daemon.log
            if restart == 2:
                (tmp_path / "mosquitto.db").unlink()
            broker.start()
            wait_until_predicting(daemon, client, 2000 * restart)
            client.publish(tank.LABS, tank.lab(100_000 + restart))
            wait_for(lambda: daemon.sensor("level")["labs_held"] == restart)  # noqa: B023
        assert "kept no session" in daemon.log
        assert daemon.metric("softsensor_mqtt_reconnects_total", connection="labs") == 2


def test_a_clashing_client_id_is_suspected_and_both_back_off(broker, tmp_path):
    config = tank.DATA | {"mqtt": {"client_id": "twin"}}
    with Daemon(tmp_path / "one", broker, config) as one:
        other = Daemon(tmp_path / "other", broker, config).start(wait=False)
        try:
            wait_for(lambda: all("using the client id twin" in each.log for each in (one, other)))
            wait_for(lambda: broker.log.count(" as twin (") >= 8)
        finally:
            other.kill()
    seconds = [int(line.split(":")[0]) for line in broker.log.splitlines() if " as twin (" in line]
    assert seconds[7] - seconds[1] >= 3  # at the shortest wait, these six take under two


def test_it_falls_back_to_the_older_protocol_unless_told_not_to(broker, client):
    def refuse_version_5(connect):
        return b"\x20\2\0\1" if b"MQTT\5" in connect else None

    def hear(**settings):
        config = parse({"sensors": tank.SENSORS, "mqtt": {"url": proxy.url, **settings}})
        return listen(config.mqtt, ["news"], 0.3)

    client.publish("news", b"old", retain=True)
    with Proxy(broker, refuse_version_5) as proxy:
        assert wait_for(hear)[0].payload == b"old"
        with pytest.raises(FatalError, match="does not speak"):
            hear(protocol=5)


def stay_briefly(url, **options):
    async def stay():
        settings = parse({"sensors": tank.SENSORS, "mqtt": {"url": url}}).mqtt
        connection = Connection(settings, "labs", "brief", on_up=lambda _: task.cancel(), **options)
        task = asyncio.create_task(connection.run())
        await asyncio.wait([task], timeout=60)

    asyncio.run(stay())


def test_a_broker_that_shortens_the_session_is_pointed_out(broker, caplog):
    stay_briefly(broker.url, persistent=True)
    assert "keeps the session" not in caplog.text
    connack = b"\x20\x08\0\0\5\x11" + (3 * 3600).to_bytes(4)  # with a Session Expiry Interval
    with Proxy(broker, lambda _: connack) as proxy:
        stay_briefly(proxy.url, persistent=True)
    assert "keeps the session for only 3 h" in caplog.text


def test_a_request_has_at_most_eight_filters(tmp_path):
    def sizes(request):
        logged = broker.log.split(f"Received {request} ")[1:]
        return [each.split("Sending")[0].count("\tfeed/") for each in logged]

    topics = [f"feed/{n}" for n in range(26)]
    with Broker(tmp_path, "log_type all") as broker:
        stay_briefly(broker.url, topics=topics[:17], former_topics=topics)
    assert (sizes("SUBSCRIBE"), sizes("UNSUBSCRIBE")) == ([8, 8, 1], [8, 1])


def test_consumers_are_told_that_the_daemon_is_gone(broker, client, tmp_path):
    sensors = tank.SENSORS | {"steered": {"inputs": ["flow"], "control": {}}}
    config = {"clock": "data", "sensors": sensors, "mqtt": {"client_id": "unit1"}}
    presence = "softsensor/daemon/unit1"
    with Daemon(tmp_path, broker, config) as daemon:
        wait_for(lambda: "(last will): connected" in daemon.log and client.payloads(presence))
        daemon.kill()
        wait_for(lambda: client.payloads(presence) == [b"online", b"offline"])
        wait_for(lambda: client.payloads("softsensor/steered/status") == [b"2"])

        daemon.start()
        broker.flood(tank.rows(0, 1))
        wait_for(lambda: client.payloads("softsensor/level/status") == [b"2"])  # it has no labs
        assert daemon.stop() == 0
        wait_for(lambda: client.payloads(presence) == 2 * [b"online", b"offline"])
        assert client.payloads("softsensor/level/status") == [b"2", b"2"]
    with Client(broker) as late:
        wait_for(lambda: late.messages)
        assert [(each.topic, each.payload) for each in late.messages] == [(presence, b"offline")]


@pytest.mark.parametrize("protocol", ["auto", "3.1.1"])
def test_a_broker_that_retains_nothing(tmp_path, protocol):
    with (
        Broker(tmp_path / "broker", "retain_available false") as broker,
        Client(broker) as client,
        Daemon(tmp_path, broker, tank.DATA | {"mqtt": {"protocol": protocol}}) as daemon,
    ):
        broker.flood(tank.rows(0, 1))
        wait_for(client.predictions)
        assert "retains nothing" in daemon.log
        daemon.kill()
        wait_for(lambda: client.payloads("softsensor/daemon/+") == [b"online", b"offline"])
