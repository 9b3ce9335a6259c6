"""The unit as systemd judges it, and the daemon in the surroundings that systemd gives it."""

import configparser
import io
import json
import os
import re
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from softsensor.cli import main
from softsensor.config import load
from softsensor.daemon.systemd import check_state_dir
from softsensor.events import UsageError
from tests.broker import SOFTSENSOR, Daemon
from tests.daemon import tank
from tests.support import free_port, require, wait_for

UNIT = Path(__file__).parents[2] / "deploy" / "systemd" / "softsensor@.service"


def analyze(*arguments):
    command = [require("systemd-analyze", package="systemd"), *arguments, UNIT]
    return subprocess.run(command, capture_output=True, text=True)


def test_the_unit_verifies_cleanly():
    done = analyze("verify")
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_the_unit_is_hardened():
    report = analyze("security", "--offline=true").stdout
    assert float(re.search(r"Overall exposure level for \S+: ([\d.]+)", report)[1]) <= 2.0


def test_the_operator_finds_the_units_state_with_nothing_set(monkeypatch):
    unit = configparser.ConfigParser(strict=False, interpolation=None)
    unit.read_string(UNIT.read_text().replace("%i", "plant"))
    monkeypatch.delenv("STATE_DIRECTORY", raising=False)
    monkeypatch.setattr(Path, "open", lambda *_: io.BytesIO(b"sensors: {y: {inputs: [x]}}"))
    config = load(Path(unit["Service"]["ExecStart"].split()[-1]))
    assert config.state_dir == Path("/var/lib", unit["Service"]["StateDirectory"])


def test_state_is_refused_where_a_service_would_lose_it(monkeypatch):
    monkeypatch.setenv("STATE_DIRECTORY", "/var/lib/softsensor/plant")
    check_state_dir(Path("/var/lib/softsensor/plant"))
    with pytest.raises(UsageError, match="does not last"):
        check_state_dir(Path("/var/tmp/state"))


@pytest.mark.parametrize(
    ("program", "status", "cause"),
    [
        ("", 2, "the service cannot write in"),
        ("from softsensor.daemon import logs; logs.configure(); 1 / 0", 1, "Zero"),
    ],
)
def test_what_stops_the_service_is_an_error_in_the_journal(tmp_path, program, status, cause):
    (config := tmp_path / "plant.yaml").write_text(
        "{sensors: {y: {inputs: [x]}}, state_dir: plant.yaml/state}"
    )
    with (tmp_path / "journal").open("w") as journal:
        found = os.fstat(journal.fileno())
        env = os.environ | {
            "STATE_DIRECTORY": str(tmp_path / "granted"),
            "JOURNAL_STREAM": f"{found.st_dev}:{found.st_ino}",
        }
        command = [sys.executable, "-c", program] if program else [*SOFTSENSOR, "run", config]
        assert subprocess.run(command, stderr=journal, env=env).returncode == status
    lines = (tmp_path / "journal").read_text().splitlines()
    assert cause in lines[-1]
    assert all(line.startswith("<3>") for line in lines)


def test_check_reads_the_services_credentials(tmp_path, monkeypatch):
    monkeypatch.setattr("softsensor.config.loading.SERVICE_CONFIGS", tmp_path)
    monkeypatch.setattr("softsensor.daemon.systemd.CREDENTIAL_STORE", tmp_path)
    monkeypatch.delenv("CREDENTIALS_DIRECTORY", raising=False)
    (tmp_path / "softsensor.plant.mqtt-password").touch()
    mqtt = {"url": f"mqtt://127.0.0.1:{free_port()}", "username": "plant"}
    mqtt["password"] = {"credential": "mqtt-password"}
    (config := tmp_path / "plant.yaml").write_text(json.dumps(tank.DATA | {"mqtt": mqtt}))
    output = CliRunner().invoke(main, ["check", str(config), "--connect"]).output
    assert f"{tmp_path}/softsensor.plant.mqtt-password is empty" in output


def test_check_lists_lab_folders_and_outputs(tmp_path):
    more = {
        "labs": [{"folder": "."}, {"folder": "gone"}],
        "outputs": [{"format": "sparkplug", "group": "Plant"}, {"format": "opcua"}],
    }
    (config := tmp_path / "plant.yaml").write_text(json.dumps(tank.DATA | more))
    result = CliRunner().invoke(main, ["check", str(config)])
    assert result.exit_code == 0
    for part in ("has 1 file", "gone, which CANNOT BE READ", "Plant/softsensor", "127.0.0.1:4840"):
        assert part in result.output


class Manager:
    """Listens as systemd does."""

    def __init__(self, link):
        self.link, self.heard = link, []
        link.bind("")  # an abstract name of the kernel's choosing
        link.setblocking(False)
        self.address = "@" + link.getsockname()[1:].decode()

    def count(self, state):
        try:
            while True:
                self.heard += self.link.recv(4096).decode().splitlines()
        except BlockingIOError:
            return self.heard.count(state)


def test_a_life_under_systemd(broker, client, tmp_path):
    def reload(config):
        ready = manager.count("READY=1")
        daemon.configure(config)
        daemon.reload()
        wait_for(lambda: manager.count("READY=1") > ready)
        return not daemon.metric("softsensor_config_reload_failed")

    def ask_for_reload(config, status):
        daemon.configure(config)
        output = daemon.command("reload", status=status)
        assert daemon.metric("softsensor_config_reload_failed") == bool(status)
        return output

    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as link:
        manager, state = Manager(link), tmp_path / "granted"
        (tmp_path / "softsensor.log").touch()
        journal = (tmp_path / "softsensor.log").stat()
        env = {
            "NOTIFY_SOCKET": manager.address,
            "WATCHDOG_USEC": "2000000",
            "STATE_DIRECTORY": str(state),
            "JOURNAL_STREAM": f"{journal.st_dev}:{journal.st_ino}",
        }
        with Daemon(tmp_path, broker, tank.DATA, env) as daemon:
            wait_for(lambda: manager.count("READY=1") and manager.count("WATCHDOG=1") >= 2)
            client.publish(tank.LABS, tank.lab(5))
            broker.flood(tank.rows(0, 10))
            wait_for(lambda: daemon.sensor("level")["labs_learned"])

            assert not reload(tank.DATA | {"sensors": {"level": {"imputs": ["flow"]}}})
            assert not reload(tank.DATA | {"clock": "wall"})
            assert "needs a restart" in daemon.log
            assert "reload was refused" in daemon.command("status")
            assert "Reloaded" in ask_for_reload(tank.DATA, 0)
            assert "`state_dir` needs a restart" in ask_for_reload(
                tank.DATA | {"state_dir": "x"}, 2
            )
            assert "`clock` needs a restart" in ask_for_reload(tank.DATA | {"clock": "wall"}, 2)
            other = CliRunner().invoke(main, ["reload", str(tmp_path / "other.yaml")], env=env)
            assert "runs another config" in other.output

            sensors = {"level": {"inputs": ["flow"]}, "added": {"inputs": ["heat"]}}
            assert reload(tank.DATA | {"sensors": sensors})
            broker.flood(tank.rows(10, 11))
            wait_for(lambda: client.predictions("added") and len(client.predictions("level")) == 11)
            assert client.predictions("level")[-1]["value"] is not None
            assert client.payloads("softsensor/daemon/+") == [b"online"]  # it stayed connected

            assert reload(tank.DATA | {"labs": [{"topic": "lims/#"}]})
            wait_for(daemon.healthy)
            client.publish("lims/tank", tank.lab(8))
            wait_for(lambda: daemon.sensor("level")["labs_learned"] == 2)

            daemon.process.send_signal(signal.SIGINT)
            assert daemon.process.wait(60) == 0
        assert manager.count("STOPPING=1") == 1
        assert "no daemon is running" in daemon.command("reload", status=1)
    assert (state / "softsensor.db").exists()
    assert all(re.match(r"<[346]>[^\d]", line) for line in daemon.log.splitlines())
