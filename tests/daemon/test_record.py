"""The commands that read and amend the record, with the daemon running and with it stopped."""

import csv
import json
import time
from contextlib import ExitStack

import pytest
import yaml
from click.testing import CliRunner

from softsensor.cli import main
from softsensor.events import iso
from tests.broker import Daemon
from tests.daemon import tank
from tests.support import wait_for

LAB_ROWS = range(10, 590, 10)


class Site:
    """A config, history files, and the daemon if it is started."""

    def __init__(self, folder, broker):
        self.folder, self.daemon = folder, Daemon(folder, broker, tank.DATA)

    def run(self, words, *arguments, status=0):
        line = [*words.split(), str(self.daemon.path), *map(str, arguments)]
        result = CliRunner().invoke(main, line, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.stdout if "--json" in arguments else result.output

    def json(self, words, *arguments):
        stopped = words == "status" and not (self.daemon.state_dir / "control.sock").exists()
        return json.loads(self.run(words, *arguments, "--json", status=int(stopped)))

    @property
    def view(self):
        return self.json("status")["sensors"][0]

    def write(self, name, rows):
        with (self.folder / name).open("w", newline="") as file:
            writer = csv.DictWriter(file, list(rows[0]))
            writer.writeheader()
            writer.writerows(rows)
        return self.folder / name

    def measurements(self, rows=range(600), tags=("flow", "heat")):
        table = [
            {"time": iso(tank.stamp(n))} | {t: tank.readings(n)[t] for t in tags} for n in rows
        ]
        return "--measurements", self.write("measurements.csv", table)

    def labs(self):
        labs = [tank.lab(n, reported_at=iso(tank.stamp(n + 3))) for n in LAB_ROWS]
        return "--labs", self.write("labs.csv", labs)

    def save_replay(self, **history):
        return self.run("replay", *self.measurements(**history), *self.labs(), "--save-state")


@pytest.fixture
def site(tmp_path, broker):
    with ExitStack() as stack:
        site = Site(tmp_path, broker)
        site.start = lambda: stack.enter_context(site.daemon)
        yield site


def errors(text):
    before, after = (float(text.split(f" {word}")[0].split()[-1]) for word in ("before", "after"))
    return before, after


@pytest.mark.parametrize("running", [False, True])
def test_a_backfill_gives_a_new_input_its_history(site, running):
    site.daemon.configure(tank.DATA | {"sensors": {"level": {"inputs": ["heat"]}}})
    site.save_replay()
    site.daemon.configure(tank.DATA)
    if running:
        site.start()
    said = site.run("backfill", *site.measurements(tags=["flow"]))
    assert f"{len(LAB_ROWS)} labs were given inputs, and 0 added" in said
    before, after = errors(said)
    assert after < 0.7 * before
    assert site.view["inputs"][0]["gain"] == pytest.approx(2, rel=0.15)
    assert "0 labs were given inputs" in site.run("backfill", *site.measurements())
    assert not list(site.daemon.state_dir.glob(".*"))


def test_a_backfill_mends_an_outage(site):
    site.save_replay(rows=[*range(200), *range(400, 600)])
    assert site.view["labs_without_inputs"] == 19
    site.run("backfill", *site.measurements(range(150, 450)))
    assert (site.view["labs_without_inputs"], site.view["labs_learned"]) == (0, len(LAB_ROWS))
    assert "measurements.csv" in site.json("events")[-1]["message"]


def test_saving_a_replay_keeps_all_that_operators_have_done(site):
    site.daemon.configure(
        tank.DATA | {"sensors": {"level": tank.SENSORS["level"] | {"control": {"approval": True}}}}
    )
    site.save_replay(rows=range(400))
    site.run("approve", "--note", "MOC-1")
    site.run("freeze")
    site.run("lab correct", "level", "--sampled-at", iso(tank.stamp(50)), "--value", 14.9)
    site.run("lab withdraw", "level", "--sampled-at", iso(tank.stamp(60)))
    site.run(
        "lab add", "level", "--sampled-at", iso(tank.stamp(65)), "--value", tank.lab(65)["value"]
    )
    site.run("declare exclude", "--from", iso(tank.stamp(95)), "--until", iso(tank.stamp(115)))
    site.run("declare recalibration", "--tag=heat", "--offset=0.01", "--at", iso(tank.stamp(300)))
    view, declared, events, labs = (
        site.view,
        site.json("declare list"),
        site.json("events"),
        site.run("lab export"),
    )

    site.save_replay()
    assert site.json("declare list") == declared
    assert site.json("events")[: len(events)] == events
    assert (site.view["frozen"], site.view["version"]) == (True, view["version"])
    assert site.view["control"]["approved_version"] == view["control"]["approved_version"]
    assert site.view["verdicts"]["learned"] > view["verdicts"]["learned"] + 15
    exports = [csv.reader(text.splitlines()) for text in (labs, site.run("lab export"))]
    assert [row[:4] for row in exports[0]] == [row[:4] for row in exports[1]]


def test_declarations_are_listed_and_undone_while_stopped(site, tmp_path):
    site.save_replay()
    period = "--from", "2025-01-01T00:00Z", "--until", iso(tank.stamp(565))
    assert "56 labs, of 58" in site.run("declare exclude", *period, "--note", "wrong year")
    assert site.view["labs_learned"] == 2
    (declared,) = site.json("declare list")
    assert (declared["action"], declared["note"]) == ("exclude", "wrong year")
    assert "wrong year" in site.run("declare list", "level")
    assert "undone" in site.run("declare undo", declared["id"])
    assert (site.json("declare list"), site.view["labs_learned"]) == ([], 58)
    assert "no declaration" in site.run("declare undo", declared["id"], status=2)
    assert "stored state" in site.run("status", status=1)
    site.run("backup", tmp_path / "backup.db")
    assert (tmp_path / "backup.db").stat().st_size > 100_000


def test_config_changes_are_events_without_secrets_and_a_typo_hides_no_status(site):
    daemon = site.start()
    sensors = {"level": {"inputs": ["flow"], "unit": "m"}}
    daemon.configure(
        tank.DATA | {"sensors": sensors, "mqtt": {"username": "u", "password": "s3cret"}}
    )
    daemon.reload()
    changes = wait_for(lambda: [e["message"] for e in site.json("events", "level")][1:])
    assert 'config: sensors.level.inputs: ["flow", "heat"] → ["flow"]' in changes
    assert 'config: sensors.level.unit: added: "m"' in changes
    assert not site.json("events", "--since", iso(time.time() + 60))

    daemon.path.write_text(yaml.safe_dump({"sensors": {"level": {"inptus": ["flow"]}}}))
    assert "0 learned" in site.run("status")
    daemon.stop()
    assert all(text in site.run("status", status=1) for text in ("inptus", "0 learned"))
    assert b"s3cret" not in (daemon.state_dir / "softsensor.db").read_bytes()


def test_predictions_and_http_go_on_while_a_flood_of_labs_is_taken_in(broker, client, tmp_path):
    with Daemon(tmp_path, broker, tank.WALL) as daemon:
        shift = time.time() - tank.stamp(400)
        broker.flood((tank.MEASUREMENTS, tank.row(n, tank.stamp(n) + shift)) for n in range(400))
        wait_for(client.predictions)
        labs = [
            tank.lab(n % 390, id=n, sampled_at=tank.stamp(n % 390) + shift) for n in range(5000)
        ]
        client.publish(tank.LABS, labs)
        stored = set()
        while not (view := daemon.sensor("level"))["labs_learned"]:
            stored.add(view["labs_held"])
            told = len(client.predictions())
            client.publish(tank.MEASUREMENTS, tank.row(400, time.time()))
            wait_for(lambda: len(client.predictions()) > told)  # noqa: B023
        assert stored - {0, 5000}  # it answered and predicted in the midst of the one message
        assert view["labs_learned"] + view["labs_held"] == 5000
        assert not daemon.metric("softsensor_mqtt_reconnects_total")
