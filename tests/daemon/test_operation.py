"""The operator's commands, against one daemon whose state lies too deep for a socket's name."""

import csv
import getpass
import io
import json
import shutil
import socket
import stat
import subprocess
import sys

import pytest
from click.testing import CliRunner

from softsensor.cli import main
from softsensor.config import load
from softsensor.daemon import control
from softsensor.engine import Engine
from softsensor.events import iso
from softsensor.files import Problems, read_labs
from softsensor.store import Store
from tests.broker import Broker, Client, Daemon
from tests.daemon import tank
from tests.support import wait_for

INPUTS = {"inputs": ["flow", "heat"]}
SENSORS = {
    "level": INPUTS,
    "entered": INPUTS,
    "steered": INPUTS | {"control": {"approval": True}},
}
CONFIG = {"clock": "data", "timezone": "Europe/Berlin", "sensors": SENSORS}


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    folder = tmp_path_factory.mktemp("operation")
    with (
        Broker(folder) as broker,
        Client(broker) as client,
        Daemon(folder / ("deep" * 30), broker, CONFIG) as daemon,
    ):
        daemon.client = client
        for n in range(10, 200, 10):
            for sensor in ("level", "steered"):
                client.publish(tank.LABS, tank.lab(n, sensor=sensor, reported_at=tank.stamp(n)))
        wait_for(lambda: daemon.sensor("steered")["labs_held"] == 19)
        broker.flood(tank.rows(0, 300))
        wait_for(lambda: len(client.predictions()) == 300 * len(SENSORS))
        yield daemon


@pytest.fixture
def run(daemon):
    def run(words, *arguments, status=0, env=None):
        line = [*words.split(), str(daemon.path), *map(str, arguments)]
        result = CliRunner().invoke(
            main, line, env={"SUDO_USER": None} | (env or {}), catch_exceptions=False
        )
        assert result.exit_code == status, result.output
        return result.output

    return run


def commands_told(daemon, sensor):
    return [each["detail"] for each in daemon.client.events(sensor) if each["kind"] == "command"]


def test_status_compares_the_live_model_with_its_candidate(run):
    text = run("status", "steered")
    assert "connected" in text
    assert "19 learned, 0 held" in text
    assert all(row in text for row in ("Live model", "Candidate, version", "The last lab"))
    assert "Candidate" not in run("status", "level")
    assert "did you mean level?" in run("status", "levl", status=2)

    assert "is live" in run("approve", "steered", "--note", "MOC-17")
    (view,) = json.loads(run("status", "steered", "--json"))["sensors"]
    assert view["control"]["approved_version"] == view["control"]["candidate_version"] > 0
    assert "without approval" in run("approve", "level", status=2)


def test_learning_is_steered_on_the_record(daemon, run):
    version = daemon.sensor("level")["version"]
    run("retrain", "level")
    wait_for(lambda: daemon.sensor("level")["version"] > version)
    assert f"version {version}" in run("rollback", "level")
    assert "frozen" in run("status", "level")
    assert "resume it first" in run("retrain", "level", status=2)
    run("resume", "level")
    run("freeze", "level", "--note", "bad analyser")
    assert daemon.sensor("level")["frozen"]
    run("resume", env={"SUDO_USER": "pat"})
    assert not daemon.sensor("level")["frozen"]

    told = wait_for(lambda: len(told := commands_told(daemon, "level")) >= 5 and told)
    user = getpass.getuser()
    assert {"action": "freeze", "by": user, "note": "bad analyser"} in told
    assert told[-1]["by"] == ("pat (as root)" if user == "root" else user)
    assert f"{user} ordered rollback for level" in daemon.log


def test_labs_are_added_corrected_withdrawn_and_exported(daemon, run, tmp_path):
    def standing():
        return list(csv.DictReader(io.StringIO(run("lab export", "entered"))))

    first = ["entered", "--sampled-at", "2026-01-01 02:00"]  # row 60, in Berlin
    assert "learned" in run("lab add", *first, "--value", "14.5")
    assert "lab correct" in run("lab add", *first, "--value", "15", status=2)
    for value in ("14.7", "14.5"):  # going back is no redelivery
        run("lab correct", *first, "--value", value)
        assert [(row["sampled_at"], row["value"]) for row in standing()] == [
            (iso(tank.stamp(60)), value)
        ]
    assert run("lab list", "entered").count("superseded") == 2

    second = ["entered", "--id", "=1+1"]
    run("lab add", *second, "--sampled-at", iso(tank.stamp(90)), "--value", "<16")
    run("lab correct", *second, "--value", "<15.5")
    assert "withdrawn" in run("lab withdraw", *first)
    assert [(row["id"], row["value"]) for row in standing()] == [("'=1+1", "<15.5")]
    assert "does not have" in run("lab withdraw", *first, status=2)
    assert "learned" in run("lab add", *first, "--value", "14.5")

    run("lab export", "entered", "--output", tmp_path / "labs.csv")
    labs = read_labs([tmp_path / "labs.csv"], load(daemon.path), Problems())
    assert {(lab.id, lab.sampled_at, lab.censored, lab.value) for lab in labs} == {
        (None, tank.stamp(60), None, 14.5),
        ("=1+1", tank.stamp(90), "<", 15.5),
    }


@pytest.mark.parametrize(
    ("words", "arguments", "hint"),
    [
        ("lab add", ["level", "--value=1", "--sampled-at=yesterday"], "cannot read the time"),
        ("lab add", ["level", "--value=1", "--sampled-at=2026-10-25T02:30"], "clocks change"),
        ("lab add", ["level", "--value=nan", "--sampled-at=2026-01-01T02:01"], "read the value"),
        ("lab add", ["levl", "--value=1", "--sampled-at=2026-01-01T02:01"], "did you mean"),
        ("lab correct", ["level", "--value=1"], "--id or --sampled-at"),
        ("lab correct", ["level", "--value=1", "--id=S1"], "does not have"),
        ("freeze", ["level", "--note", "x" * 100_000], "too long"),
        ("rollback", ["level", "--to=99"], "no such earlier version"),
        ("declare recalibration", ["--tag=flow", "--offset=inf"], "finite"),
        ("declare recalibration", ["--tag=flwo"], "none reads a tag called flwo"),
        ("declare maintenance", ["--tag=flow", "--for=soon"], "soon"),
        ("declare exclude", ["--from=2026-01-02T00:00", "--until=2026-01-01T00:00"], "later end"),
    ],
)
def test_a_wrong_command_is_refused_with_its_cause(run, words, arguments, hint):
    assert hint in run(words, *arguments, status=2)


def test_plant_events_are_declared(daemon, run):
    period = ["--from", iso(tank.stamp(15)), "--until", iso(tank.stamp(35))]
    assert "2 labs" in run("declare exclude", "level", *period)
    assert run("lab list", "level").count("excluded") == 2
    assert "+0.5" in run("declare recalibration", "entered", "--tag=heat", "--offset=0.5")
    assert "heat is out of service" in run(
        "declare maintenance", "entered", "--tag=heat", "--for=1s"
    )
    assert "anew" in run("declare turnaround", "entered")
    assert "flow is now FI1" in run("declare rename", "entered", "--tag=flow", "--to=FI1")


def test_a_backup_restores_the_sensors(daemon, run, tmp_path):
    wait_for(lambda: not daemon.sensor("level")["retraining"])
    run("backup", tmp_path / "backup.db")
    assert "exists" in run("backup", tmp_path / "backup.db", status=2)
    assert not list(daemon.state_dir.glob("*backup*"))
    shutil.copy(tmp_path / "backup.db", tmp_path / "softsensor.db")
    with Store.open(tmp_path) as store:
        restored = Engine(load(daemon.path), store).view("level")
    live = daemon.sensor("level")
    assert (restored.version, restored.verdicts) == (live["version"], live["verdicts"])


def test_the_socket_is_the_owners_alone_and_survives_nonsense(daemon, run):
    assert stat.S_IMODE((daemon.state_dir / control.SOCKET).stat().st_mode) == 0o600
    for nonsense in (b"", b"{\n", b'{"type": "Order", "command": {"action": "explode"}}\n'):
        with control.address(daemon.state_dir) as path, socket.socket(socket.AF_UNIX) as link:
            link.connect(path)
            link.sendall(nonsense)
            link.shutdown(socket.SHUT_WR)
            assert b"cannot read the request" in link.recv(1000)
    assert "connected" in run("status")


def test_the_commands_import_no_numerical_library(daemon):
    for arguments in (["status", daemon.path], ["lab", "list", daemon.path], ["--help"]):
        command = [sys.executable, "-X", "importtime", "-m", "softsensor", *arguments]
        done = subprocess.run(command, capture_output=True, text=True, check=True)
        imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
        assert "click" in imported
        assert not imported & {"numpy", "scipy", "river", "polars"}


def test_without_a_daemon_they_say_so(tmp_path):
    (tmp_path / "plant.yaml").write_text(json.dumps(tank.DATA))
    result = CliRunner().invoke(main, ["status", str(tmp_path / "plant.yaml")])
    assert result.exit_code == 1
    assert "no daemon is running" in result.output
