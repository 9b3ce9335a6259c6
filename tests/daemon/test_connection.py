"""TLS, client certificates, passwords and websockets, against Mosquitto."""

import ssl
import subprocess
import time
from pathlib import Path
from urllib.parse import quote

import pytest

from softsensor.config import parse
from softsensor.daemon.mqtt import listen
from softsensor.events import FatalError, UsageError
from tests.broker import Broker, Client, Daemon
from tests.daemon import tank
from tests.support import free_port, require, wait_for

PASSWORD = "hunter2 /@#ü"
LARGE = bytes(range(256)) * 80  # more than one TLS record
DEPLOY = Path(__file__).parents[2] / "deploy" / "mosquitto"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("secrets")
    openssl = require("openssl", package="openssl")

    def certify(name, *options):
        key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes"]
        files = ["-keyout", f"{name}.key", "-out", f"{name}.pem", "-subj", f"/CN={name}"]
        command = [openssl, "req", "-x509", *key, *files, *options]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)

    certify("ca")  # without key usage, as a plant's own often is
    signed = ["-CA", "ca.pem", "-CAkey", "ca.key"]
    certify("server", *signed, "-addext", "subjectAltName=IP:127.0.0.1")
    certify("client", *signed)
    passwd = require("mosquitto_passwd", package="mosquitto")
    subprocess.run([passwd, "-b", "-c", folder / "users", "softsensor", PASSWORD], check=True)
    (folder / "password").write_text(f"{PASSWORD}\n", "utf-8")
    (folder / "user").write_text("softsensor\r\n")
    return folder


@pytest.fixture(scope="module")
def site(folder):
    """A broker with the shipped settings, and a listener for each way to connect."""
    tls = [
        f"cafile {folder}/ca.pem",
        f"certfile {folder}/server.pem",
        f"keyfile {folder}/server.key",
    ]
    users = [f"password_file {folder}/users", f"acl_file {DEPLOY}/softsensor.acl"]
    anyone, websockets = "allow_anonymous true", "protocol websockets"
    listeners = {
        "password": ("mqtt", users),
        "tls": ("mqtts", [*tls, anyone]),
        "certificate": ("mqtts", [*tls, anyone, "require_certificate true"]),
        "ws": ("ws", [websockets, anyone]),
        "wss": ("wss", [websockets, *tls, *users]),
    }
    settings = [(DEPLOY / "softsensor.conf").read_text(), f"persistence_location {folder}/"]
    urls = {}
    for name, (scheme, lines) in listeners.items():
        port = free_port()
        urls[name] = f"{scheme}://127.0.0.1:{port}"
        settings += [f"listener {port} 127.0.0.1", "socket_domain ipv4", *lines]
    with Broker(folder, *settings) as broker:
        broker.urls = urls
        with Client(broker) as client:
            client.publish("plant/measurements/large", LARGE, retain=True)
        yield broker


@pytest.fixture
def hear(site, folder, monkeypatch):
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(folder))
    monkeypatch.setenv("BROKER_PASSWORD", PASSWORD)

    def hear(url, seconds=0.3, **settings):
        mqtt = {"url": site.urls.get(url, url), **settings}
        config = parse({"sensors": tank.SENSORS, "mqtt": mqtt}, folder)
        return listen(config.mqtt, ["plant/measurements/large"], seconds)

    return hear


TRUST = {"ca_file": "ca.pem"}
SIGNED = TRUST | {"cert_file": "client.pem"}
USER = {"username": "softsensor"}


@pytest.mark.parametrize(
    ("listener", "settings"),
    [
        ("password", USER | {"password": {"file": "password"}, "protocol": "3.1.1"}),
        ("password", USER | {"password": {"env": "BROKER_PASSWORD"}, "protocol": 5}),
        ("password", {"username": {"credential": "user"}, "password": {"credential": "password"}}),
        ("tls", {"tls": TRUST}),
        ("certificate", {"tls": SIGNED | {"key_file": "client.key"}}),
        ("certificate", {"tls": SIGNED | {"key_credential": "client.key"}, "protocol": "3.1.1"}),
        ("ws", {}),
        ("ws", {"protocol": "3.1.1"}),
        ("wss", USER | {"password": PASSWORD, "tls": TRUST}),
    ],
)
def test_each_way_to_connect(hear, listener, settings):
    patience = (0.4 * 2**n for n in range(8))
    (message,) = wait_for(lambda: hear(listener, next(patience), **settings))
    assert (message.payload, message.retained) == (LARGE, True)
    assert message.arrival == pytest.approx(time.time(), abs=60)


@pytest.mark.parametrize(
    ("listener", "settings", "error", "cause"),
    [
        ("password", {}, FatalError, "Not authorized"),
        ("password", USER | {"password": "hunter2"}, FatalError, "Not authorized"),
        ("password", USER | {"password": {"file": "lost"}}, UsageError, "cannot read .*lost"),
        ("password", USER | {"password": {"env": "NOT_SET"}}, UsageError, "NOT_SET is empty"),
        ("tls", {}, FatalError, "not trusted.*ca_file"),
        ("tls", {"tls": {"ca_file": "password"}}, UsageError, "cannot load .*password"),
        ("certificate", {"tls": TRUST}, FatalError, "certificate"),
        ("certificate", {"tls": SIGNED | {"key_file": "ca.key"}}, UsageError, "with the key in"),
    ],
)
def test_a_failure_names_its_cause_and_no_secret(hear, listener, settings, error, cause):
    with pytest.raises(error, match=cause) as caught:
        hear(listener, **settings)
    assert "hunter2" not in str(caught.value)


def test_the_host_name_is_verified(hear, site):
    with pytest.raises(FatalError, match="Hostname mismatch"):
        hear(site.urls["tls"].replace("127.0.0.1", "localhost"), tls=TRUST)


def test_a_plant_s_authority_is_trusted_where_python_is_strict(hear, monkeypatch):
    def as_from_python_3_13(create=ssl.create_default_context, **options):
        context = create(**options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    monkeypatch.setattr(ssl, "create_default_context", as_from_python_3_13)
    assert wait_for(lambda: hear("tls", tls=TRUST))[0].payload == LARGE


def test_the_wrong_scheme_is_pointed_out(hear, site):
    with pytest.raises(FatalError, match="scheme and port"):
        hear(site.urls["tls"].replace("mqtts", "mqtt"))


def test_the_daemon_over_secure_websockets_shows_its_password_nowhere(site, folder, tmp_path):
    url = site.urls["wss"].replace("//", f"//softsensor:{quote(PASSWORD, safe='')}@")
    mqtt = {"url": url, "tls": {"ca_file": str(folder / "ca.pem")}}
    with Client(site) as client, Daemon(tmp_path, site, tank.DATA | {"mqtt": mqtt}) as daemon:
        client.publish(tank.LABS, tank.lab(5))
        wait_for(lambda: daemon.sensor("level")["labs_held"])
        site.flood(tank.rows(0, 2000))
        wait_for(lambda: len(client.predictions()) == 2000)
        assert daemon.sensor("level")["labs_learned"] == 1

        daemon.configure(tank.DATA | {"mqtt": mqtt | {"password": "hunter2"}})
        daemon.reload()
        wait_for(lambda: "Not authorized" in daemon.log)
        pages = ["/", "/metrics", "/api/sensors", "/api/overview", "/api/sensor?name=level"]
        shown = [*map(daemon.get, pages), daemon.command("status"), daemon.log]
        assert daemon.stop() == 0
    stored = [path.read_bytes().decode("latin-1") for path in daemon.state_dir.iterdir()]
    assert not any("hunter2" in text for text in shown + stored)
