"""The OPC UA output, read by node-opcua's client."""

import asyncio
import json
import math
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import psutil
import pytest
from asyncua import Client, ua
from cryptography.hazmat.primitives.serialization import Encoding

from softsensor.config import load
from softsensor.daemon import outputs
from softsensor.daemon.outputs.opcua import trust
from softsensor.daemon.outputs.opcua.trust import TrustedClients, own_certificate
from softsensor.events import FatalError, Predictions, UsageError
from tests.broker import Daemon, has_ended
from tests.daemon import tank
from tests.support import free_port, require, wait_for

STAMP = 1_767_225_600.0
PLAIN, ENCRYPTED = ("None", "None"), ("SignAndEncrypt", "Basic256Sha256")


def configure(folder, entry, clock="data"):
    path = folder / "plant.yaml"
    path.write_text(
        f"clock: {clock}\noutputs: [{{format: opcua, {entry}}}]\n"
        "sensors: {butane: {inputs: [a], unit: mol%, spec: {max: 9}}, butane.value: {inputs: [a]}}"
    )
    return load(path)


def output_of(config):
    [settings] = config.outputs
    return outputs.create(settings, config)


class Served:
    """The output, on a loop of its own as in the daemon."""

    def __init__(self, folder, loop, security, clock):
        self.port, self._loop = free_port(), loop
        config = configure(folder, f"listen: '127.0.0.1:{self.port}', security: {security}", clock)
        self.folder = config.state_dir / "opcua"
        self.output = output_of(config)

    def run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(120)

    def publish(self, value, status=0, reasons=(), life=600.0, stamp=STAMP, times=1):
        """Two rows, of which the second counts."""
        numbers = (stamp, value, value - 1, value + 1, status, stamp + life)
        *columns, until = (np.array([0, number]) for number in numbers)
        outlook = {"off_spec": np.array([0, 0.25]), "heading": np.array([0, value + 3])}

        async def publish():
            for _ in range(times):
                predictions = Predictions("butane", *columns, [(), reasons], until, **outlook)
                self.output.publish([predictions])
                await asyncio.sleep(0)

        self.run(publish())

    @property
    def process(self):
        [child] = [c for c in psutil.Process().children() if self._is_server(c)]
        return child

    def _is_server(self, child):
        return any(each.laddr.port == self.port for each in child.net_connections())


@contextmanager
def serving(folder, security="auto", clock="data"):
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever)
    thread.start()
    served = Served(folder, loop, security, clock)
    try:
        served.run(served.output.start())
        yield served
    finally:
        served.run(served.output.stop())
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


@pytest.fixture(scope="module")
def ask(tmp_path_factory):
    script, pki = Path(__file__).with_name("opcua_client.js"), tmp_path_factory.mktemp("pki")
    command, pipe = [require("node", "nodejs"), script, pki], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as node:

        def ask(*words):
            print(json.dumps(words), file=node.stdin, flush=True)
            return json.loads(node.stdout.readline())

        yield ask


def shows(ask, name, **wanted):
    wait_for(lambda: wanted.items() <= ask("read", name).items(), 20)


def test_a_client_on_loopback_follows_an_estimate_through_its_life(tmp_path, ask):
    with serving(tmp_path) as served:
        assert ask("connect", served.port, *PLAIN)[2] == "urn:softsensor"
        assert ask("browse", "butane.value/") == ["value", "low", "high", "reasons", "heartbeat"]
        assert ask("browse", "butane.low") == ["EngineeringUnits"]
        assert ask("read", "butane.low/unit")["value"]["displayName"]["text"] == "mol%"
        assert ask("subscribe", "butane.value", 1000) == 100  # a deadband that nothing passes

        def hears(status):
            wait_for(lambda: ask("heard")[-1:] == [status], 20)
            assert ask("read", "butane.value")["status"] == status

        hears("BadWaitingForInitialData")
        served.publish(5.0)
        hears("Good")
        for field, value in {
            "value": 5,
            "low": 4,
            "high": 6,
            "off_spec": 0.25,
            "heading": 8,
            "reasons": "",
            "heartbeat": 1,
        }.items():
            assert ask("read", f"butane.{field}") == {
                "value": value,
                "status": "Good",
                "time": STAMP,
            }

        assert ask("write", "butane.value", "Double", 9) == "BadNotWritable"
        assert ask("write", "i=2294", "Boolean", True) == "BadUserAccessDenied"  # a standard node
        assert ask("admin") != "Good"
        assert "BadUserAccessDenied" in ask("remove", "butane.value")
        assert ask("read", "butane.value")["value"] == 5
        assert ask("token") == 32

        served.publish(5.0, 1, ("a is frozen", "b is high"))
        hears("Uncertain")
        served.publish(5.0, 2, ("a is missing",))
        hears("Bad")
        assert ask("read", "butane.value")["value"] is None
        assert ask("read", "butane.reasons")["value"] == "a is missing"
        assert ask("read", "butane.heartbeat")["value"] == 3

        served.publish(5.0, life=0.5)
        hears("BadNoCommunication")
        assert ask("read", "butane.reasons")["value"] == "the estimate has expired"
        served.publish(math.nan)
        hears("Bad")
        served.publish(5.0)
        hears("Good")
        process = served.process
    assert ask("heard")[-1] == "BadOutOfService"
    assert not process.is_running()


def test_a_secure_server_lets_in_trusted_clients_and_outlives_its_process(tmp_path, ask, capfd):
    async def without_security():
        """Unlike node-opcua, asyncua's client can try a session that no endpoint offers."""
        client = Client(f"opc.tcp://127.0.0.1:{served.port}")
        await client.connect_sessionless()
        try:
            await client.uaclient.create_session(ua.CreateSessionParameters())
            token = ua.AnonymousIdentityToken("anonymous")
            await client.uaclient.activate_session(
                ua.ActivateSessionParameters(UserIdentityToken=token)
            )
        finally:
            client.disconnect_socket()

    with serving(tmp_path, "certificates", "wall") as served:
        with pytest.raises(ua.uaerrors.BadUserAccessDenied):
            asyncio.run(without_security())
        assert "refused" in ask("connect", served.port, "Sign", "Basic256Sha256")
        assert "BadUserAccessDenied" in ask("connect", served.port, *ENCRYPTED)
        [copy] = (served.folder / "rejected").iterdir()
        assert f"move {copy} into {served.folder / 'trusted'}" in capfd.readouterr().err
        copy.rename(served.folder / "trusted" / copy.name)
        assert "urn:softsensor" in ask("connect", served.port, *ENCRYPTED)
        assert set(ask("endpoints")) == {"SignAndEncrypt"}

        served.publish(5.0)  # by the wall clock, that was long ago
        shows(ask, "butane.value", status="BadNoCommunication")

        certificate, process = (served.folder / "server.der").read_bytes(), served.process
        process.suspend()
        served.publish(6.0, reasons=("x" * 1000,), stamp=time.time(), times=2000)
        assert served.output._process.stdin.transport.get_write_buffer_size() < 100_000
        served.publish(7.0, stamp=time.time())
        process.kill()
        wait_for(lambda: "urn:softsensor" in ask("connect", served.port, *ENCRYPTED))
        shows(ask, "butane.value", value=7, status="Good")
        assert (served.folder / "server.der").read_bytes() == certificate


def test_the_server_notices_a_hung_daemon_and_ends_with_a_dead_one(tmp_path, broker, client, ask):
    port = free_port()
    config = tank.DATA | {"outputs": [{"format": "opcua", "listen": f"127.0.0.1:{port}"}]}
    with Daemon(tmp_path, broker, config) as daemon:
        parent = psutil.Process(daemon.process.pid)
        [child] = parent.children()
        ask("connect", port, *PLAIN)
        client.publish(tank.MEASUREMENTS, tank.row(0))
        shows(ask, "level.heartbeat", value=1, time=tank.START)
        parent.suspend()
        shows(ask, "level.value", status="BadNoCommunication")
        parent.kill()
        wait_for(lambda: has_ended(child))


def test_a_port_in_use_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        config = configure(tmp_path, f"listen: '127.0.0.1:{taken.getsockname()[1]}'")
        with pytest.raises(FatalError, match=r"in use.*change `listen`"):
            asyncio.run(output_of(config).start())


def test_without_the_extra_the_error_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "asyncua", None)
    output = output_of(configure(tmp_path, "security: auto"))
    with pytest.raises(UsageError, match=r"\[opcua\]"):
        asyncio.run(output.start())


@pytest.mark.parametrize(
    ("entry", "secure"),
    [
        ("security: auto", False),
        ("listen: '[::1]:4840'", False),
        ("listen: 'localhost:4840'", False),
        ("listen: '0.0.0.0:4840'", True),
        ("listen: '[::]:4840'", True),
        ("listen: '192.0.2.1:4840'", True),
        ("listen: '127.0.0.1.example:4840'", True),
        ("listen: '0.0.0.0:4840', security: none", False),
        ("security: certificates", True),
    ],
)
def test_beyond_loopback_it_is_secure_unless_told_otherwise(tmp_path, entry, secure):
    assert configure(tmp_path, entry).outputs[0].secure is secure


def test_listen_is_checked(tmp_path):
    with pytest.raises(UsageError, match=r"host:port, as in 127\.0\.0\.1:4840"):
        configure(tmp_path, "listen: 4840")


def test_a_trusted_certificate_may_be_pem_but_not_expired(tmp_path, monkeypatch, caplog):
    clients = TrustedClients(tmp_path)
    (tmp_path / "trusted" / "notes.txt").write_text("not a certificate")
    for days, allowed in ((1, True), (1e-9, False)):
        monkeypatch.setattr(trust, "_LIFE", days)
        (tmp_path / "server.der").unlink(missing_ok=True)
        certificate, _ = own_certificate(tmp_path, "localhost")
        (tmp_path / "trusted" / "dcs.pem").write_bytes(certificate.public_bytes(Encoding.PEM))
        user = clients.get_user(None, certificate=certificate.public_bytes(Encoding.DER))
        assert bool(user) is allowed
    assert "valid only from" in caplog.text


def test_a_damaged_key_is_named(tmp_path):
    own_certificate(tmp_path, "127.0.0.1")
    (tmp_path / "server-key.pem").write_text("")
    with pytest.raises(ValueError, match="remove both"):
        own_certificate(tmp_path, "127.0.0.1")


def test_a_server_that_cannot_come_back_at_a_reload_leaves_the_daemon_running(tmp_path, broker):
    output = {"format": "opcua", "listen": f"127.0.0.1:{free_port()}", "security": "certificates"}
    config = tank.DATA | {"outputs": [output]}
    with Daemon(tmp_path, broker, config) as daemon:
        (daemon.state_dir / "opcua/server.der").write_text("damaged")
        daemon.configure(config | {"sensors": {"other": {"inputs": ["flow"], "spec": {"min": 0}}}})
        assert "an output is down" in daemon.command("reload", status=2)
        assert daemon.sensor("other")["spec_min"] == 0
