"""Labs from files: `lab import`, and a folder that the daemon watches."""

import json
import os

import polars as pl
import pytest
import yaml
from click.testing import CliRunner

from softsensor.cli import main
from softsensor.config import parse
from softsensor.daemon import lab_files
from softsensor.events import iso
from tests.broker import Broker, Client, Daemon
from tests.daemon import tank
from tests.support import wait_for


def table(values):
    """Results by the number of their sample's row, with no time of reporting."""
    lines = [f"{iso(tank.stamp(n))};level;{value}" for n, value in values.items()]
    return "\n".join(["sampled_at;sensor;value", *lines, ""])


def results(*rows):
    return {n: tank.lab(n)["value"] for n in rows}


def run(config, words, *arguments, status=0):
    line = [*words.split(), str(config), *map(str, arguments)]
    result = CliRunner().invoke(main, line, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def standing(config):
    rows = pl.read_csv(run(config, "lab export").encode(), infer_schema=False)
    return [float(value) for value in rows["value"]]


@pytest.fixture
def config(tmp_path):
    path = tmp_path / "plant.yaml"
    path.write_text(yaml.safe_dump({"sensors": tank.SENSORS}))
    return path


def imported(config, values, name="labs.csv"):
    config.with_name(name).write_text(table(values))
    return run(config, "lab import", config.with_name(name))


def test_a_file_that_is_imported_again_gives_only_its_news(config):
    assert "2 new or corrected, 0 already" in imported(config, {1: 5, 2: 6})
    assert "2 new or corrected, 1 already" in imported(config, {1: 5, 2: 6.5, 3: 7})
    assert "0 new or corrected, 1 already" in imported(config, {3: 7})
    assert standing(config) == [5, 6.5, 7]
    assert "2 lab(s) from" in run(config, "events")


def test_a_correction_that_is_taken_back_in_the_file_restores_the_value(config):
    for value in 5, 50, 5:
        imported(config, {1: value})
        assert standing(config) == [value]


def test_no_old_file_undoes_an_operators_correction(config):
    imported(config, {1: 5})
    run(config, "lab correct", "level", "--sampled-at", iso(tank.stamp(1)), "--value=5.5")
    imported(config, {1: 5, 2: 6})
    imported(config, {1: 5}, "copy.csv")
    assert standing(config) == [5.5, 6]


HEADINGS = "sampled_at,id,level,status,withdrawn"


@pytest.mark.parametrize(
    ("first", "second", "left"),
    [
        ("06:00,,5.1,OK,", "06:00,,5.1,Rejected,", []),
        ("06:00,,5.1,OK,", "06:00,,invalid,OK,", []),
        ("06:00,,5.1,OK,", "06:00,,5.2,OK,|06:00,,5.1,Rejected,", [5.2]),
        ("06:00,,5.3,OK,", "06:00,A,5.35,OK,", [5.35]),
        ("06:00,A1,5.3,OK,", "06:00,A10,5.3,OK,", [5.3]),
        ("06:00,A,5,OK,", "07:00,A,5,OK,", [5]),
        ("06:00,1,5,OK,", "22:00,1,6,OK,", [5, 6]),
        ("06:00,1,5,OK,|22:00,1,6,OK,", "06:00,1,5,OK,|22:00,1,6.5,OK,", [5, 6.5]),
        ("06:00,,5,OK,true", "06:00,,5,OK,false", [5]),
    ],
)
def test_a_row_that_is_edited(config, first, second, left):
    for rows in first, second:
        lines = [f"2026-01-01T{row[:5]}Z{row[5:]}" for row in rows.split("|")]
        config.with_name("labs.csv").write_text("\n".join([HEADINGS, *lines]))
        run(config, "lab import", config.with_name("labs.csv"))
    assert standing(config) == left


def test_a_corrected_time_zone_moves_the_labs_and_keeps_an_operators_value(config):
    path = config.with_name("labs.csv")
    path.write_text("sampled_at,id,level\n2026-01-01 06:00,,4\n2026-01-01 12:00,A,50\n")
    for zone in "UTC", "Europe/Berlin":
        config.write_text(yaml.safe_dump({"sensors": tank.SENSORS, "timezone": zone}))
        run(config, "lab import", path)
        if zone == "UTC":
            run(config, "lab correct", "level", "--id=A", "--value=5")
    assert standing(config) == [4, 5]
    assert "2026-01-01T11:00:00Z" in run(config, "lab export")


def test_a_rolling_export_that_holds_each_result_adds_no_lab(config):
    settings = {"sensors": tank.SENSORS, "files": {"labs": {"repeats": "drop"}}}
    config.write_text(yaml.safe_dump(settings))
    imported(config, {1: 4, 2: 5, 3: 5})
    imported(config, {3: 5, 4: 5, 5: 6})
    assert standing(config) == [5, 6]


def test_nothing_is_imported_if_one_file_cannot_be_read(config):
    imported(config, {1: 5})
    files = [config.with_name(name) for name in ("sound.csv", "odd.csv")]
    files[0].write_text(table({2: 6}))
    files[1].write_text(table({3: "7 or 8"}))
    assert "odd.csv, line 2" in run(config, "lab import", *files, status=2)
    assert standing(config) == [5]


def test_a_last_line_that_may_be_cut_short_is_waited_for(tmp_path):
    config, path = parse({"sensors": tank.SENSORS}), tmp_path / "labs.dat"
    path.write_text(table({1: 5, 2: 6.25})[:-2])
    stamp = lab_files.stamps_in(tmp_path, lab_files.fingerprint(config))[path]
    assert lab_files.read_if_finished(path, config, stamp, 5) is None
    assert len(lab_files.read_if_finished(path, config, stamp, 30).labs) == 2
    path.write_text(table({1: 5, 2: 6.25}))
    assert lab_files.read_if_finished(path, config, stamp, 30) is None


def test_a_watched_folder(tmp_path):
    folder = tmp_path / "lims"
    settings = tank.DATA | {"labs": [{"folder": "lims"}]}
    with (
        Broker(tmp_path) as broker,
        Client(broker) as client,
        Daemon(tmp_path, broker, settings) as daemon,
    ):

        def faults():
            return json.loads(daemon.get("/api/overview"))["daemon"]["lab_file_faults"]

        def learnt(count):
            wait_for(lambda: daemon.sensor("level")["labs_learned"] == count)

        broker.flood(tank.rows(0, 100))
        wait_for(lambda: tank.has_predicted(client, 99))
        wait_for(faults)
        assert "cannot read the folder" in run(daemon.path, "status")

        folder.mkdir()
        (folder / "~$labs.xlsx").write_bytes(b"\x05anna " * 30)
        (folder / "loop").symlink_to("loop")
        (folder / "broken.xlsx").write_bytes(b"PK\3\4 half of a workbook")
        pl.read_csv(table(results(10, 20)).encode(), separator=";").write_excel(folder / "a.xlsx")
        odd_name = folder / os.fsdecode(b"pr\xfcfung.csv")
        odd_name.write_text(table(results(30)))
        learnt(3)
        (folder / "loop").unlink()
        wait_for(lambda: len(faults()) == 1 and "broken.xlsx" in faults()[0])
        assert daemon.metric("softsensor_lab_files_unreadable") == 1

        daemon.kill()
        (folder / "broken.xlsx").unlink()
        odd_name.write_text(table({30: 17.5} | results(40)))
        daemon.start()
        wait_for(lambda: 17.5 in standing(daemon.path))
        assert standing(daemon.path) == [*results(10, 20).values(), 17.5, *results(40).values()]
        assert not faults()
        assert daemon.log.count("a.xlsx") == 1
        assert not [event for event in client.events() if "duplicate" in event["message"]]
