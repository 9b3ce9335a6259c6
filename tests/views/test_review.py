"""`softsensor review` on records that the engine has written."""

import lzma
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import yaml
from click.testing import CliRunner
from msgspec import structs
from playwright.sync_api import expect

from softsensor.cli import main
from softsensor.config import load
from softsensor.events import Command, Event, Lab, LabRecord, iso
from softsensor.review.periods import review_of
from softsensor.review.published import PublishedHours
from softsensor.store import Store
from softsensor.store.database import FILE
from softsensor.store.reading import Hour, RecordReader
from tests import plants
from tests.driving import Driver
from tests.views.samples import HOSTILE
from tests.views.test_report import assert_no_programmers_words, card, plotted

HOUR = 3600.0
NAME = plants.SENSOR


@pytest.fixture(scope="module")
def plant():
    """Twenty hours. In the last ten, a lab is wild and the first tag fails for 15 minutes."""
    record = plants.mixer(0, labs=120)
    record.labs[90] = structs.replace(record.labs[90], value=10 * record.labs[90].value)
    record.values[1002:1017, 0] = np.inf
    return record


@pytest.fixture(scope="module")
def driver(plant):
    driver = Driver(plant.tags, name=NAME, spec={"max": float(np.quantile(plant.truth, 0.8))})
    driver.feed(plant.time, plant.values, plant.labs, plant.tags)
    driver.give(Command("freeze", NAME, by="ann", note=HOSTILE))
    return driver


@pytest.fixture
def config(driver, tmp_path):
    driver.save_as(tmp_path / "state")
    sensor = driver.config.sensors[NAME]
    settings = {"inputs": list(sensor.inputs), "spec": {"max": sensor.spec.max}, "unit": HOSTILE}
    return configure(tmp_path, {NAME: settings})


def configure(folder, sensors):
    path = folder / "config.yaml"
    settings = {"state_dir": str(folder / "state"), "lab_delay": "5m", "sensors": sensors}
    path.write_text(yaml.safe_dump(settings))
    return path


def run(*words, status=0):
    result = CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def reviewed(path, start=None, end=None):
    config = load(path)
    with RecordReader(config.state_dir) as record:
        return review_of(config, record, start, end).sensors[0]


def test_the_figures_are_those_of_what_was_published(plant, driver, config):
    middle, output = -(-plant.time[600] // HOUR) * HOUR, driver.output
    sensor = reviewed(config, middle)
    published = dict(zip(output.time, output.value, strict=True))
    labs = [lab for lab in plant.labs[1:] if lab is not plant.labs[90]]
    for period, late in (sensor.now, True), (sensor.before, False):
        inside = [lab for lab in labs if (lab.sampled_at >= middle) == late]
        errors = [published[lab.sampled_at] - lab.value for lab in inside]
        statuses = output.status[(output.time >= middle) == late]
        assert period.origin == "published"
        assert period.evidence.rmse == pytest.approx(np.sqrt(np.mean(np.square(errors))))
        assert period.evidence.bias == pytest.approx(np.mean(errors))
        assert period.good_share == pytest.approx(np.mean(statuses == 0))
        assert (period.rejected, len(period.actions)) == (late, late)
    assert f"{plant.tags[0]}: bad quality" in dict(sensor.now.faults)
    really_good = set(output.time[output.status == 0]) & set(sensor.now.evidence.time)
    assert 0.8 * len(really_good) < sensor.now.evidence.good_labs <= len(really_good)
    assert sensor.now.excursions.caught > sensor.now.excursions.missed


def test_it_opens_with_a_verdict_and_neither_waits_for_a_writer_nor_holds_one_up(config):
    state = config.parent / "state"
    with Store.open(state) as daemon, RecordReader(state) as reader:
        reader.end(NAME)
        daemon.add_event(Event(0, NAME, "drift", "written beside a reader"))
        daemon.commit()
        daemon.add_event(Event(0, NAME, "drift", "not yet committed"))
        text = run("review", config)
    assert text.startswith("This sensor is useful: it beats the last lab and a constant.")
    assert re.search(rf"^{NAME} +published \(-\) +117 \(0\)", text, re.MULTILINE)
    assert "freeze by ann" in text


def test_a_gain_that_has_changed_is_named(tmp_path):
    record = plants.mixer(1, labs=160)
    moves = record.values[:, 0] - record.values[:, 0].mean()
    tag, gain = next(iter(plants.GAINS.items()))
    record = plants.with_truth(record, record.truth - 2 * gain * moves * (np.arange(1600) > 700), 1)
    driver = Driver(record.tags, name=NAME)
    driver.feed(record.time, record.values, record.labs, record.tags)
    driver.save_as(tmp_path / "state")
    config = configure(tmp_path, {NAME: {"inputs": list(record.tags)}})
    change = {each.name: each for each in reviewed(config, record.time[700]).now.gains}[tag]
    assert change.old == pytest.approx(gain, rel=0.3)
    assert change.new == pytest.approx(driver.view.inputs[0].gain, rel=0.01)
    assert reviewed(config, record.time[500], record.time[700]).now.gains == []


def test_a_saved_replay_is_a_backtest(tmp_path):
    record = plants.mixer(0, labs=40)
    labs = {lab.sampled_at: lab.value for lab in record.labs}
    rows = [f"{iso(t)},{x[0]},{labs.get(t, '')}" for t, x in zip(record.time, record.values)]  # noqa: B905
    (tmp_path / "history.csv").write_text("\n".join([f"time,flow,{NAME}", *rows]))
    config = configure(tmp_path, {NAME: {"inputs": ["flow"], "spec": {"max": 20}}})
    page = tmp_path / "report.html"
    files = "--measurements", tmp_path / "history.csv", "--report", page
    run("replay", config, *files, "--save-state")
    assert '"excursions":{"caught":' in page.read_text()
    assert run("review", config).startswith("A backtest, never published.")
    now = reviewed(config).now
    assert (now.origin, now.good_share, now.excursions) == ("backtest", None, None)


def test_a_backtest_is_not_mixed_with_what_was_published(plant, config):
    with closing(sqlite3.connect(config.parent / "state" / FILE)) as file, file:
        file.execute("UPDATE published SET backtest = 1 WHERE sampled_at < ?", [plant.time[500]])
    now = reviewed(config).now
    assert (now.origin, now.left_out) == ("published", {"backtest": 49})
    assert min(now.evidence.time) >= plant.time[500]


@pytest.mark.parametrize(("number", "origin"), [(1, "unconfirmed"), (2, "published")])
def test_an_older_format_is_read_and_left_as_it_is(tmp_path, number, origin):
    stored = Path(__file__).parents[1] / "store" / f"format-{number}.db.xz"
    (state := tmp_path / "state").mkdir()
    (state / FILE).write_bytes(content := lzma.decompress(stored.read_bytes()))
    now = reviewed(configure(tmp_path, {"y": {"inputs": ["a"]}})).now
    assert (now.origin, now.gains) == (origin, None)
    assert [path.read_bytes() for path in state.iterdir()] == [content]


@pytest.mark.parametrize(("estimate", "good"), [(1.5, True), (2.5, False), (3.5, False)])
def test_in_a_mixed_hour_only_an_estimate_that_must_have_been_good_counts(estimate, good):
    hours = [Hour(0, "good", (), 30, 60, 1, 3), Hour(0, "uncertain", (), 30, 90, 2, 4)]
    record = LabRecord(Lab("q", 1800, 1), estimate=estimate)
    assert PublishedHours(hours, 1).was_good(record) is good


def test_bad_usage_is_named(config, tmp_path):
    assert "--from must be before" in run("review", config, "--from", "2099-01-01T00:00Z", status=2)
    assert "would overwrite" in run("review", config, "--report", config, status=2)
    assert run("review", config, "--until", "1999-01-01T00:00Z").startswith("No verdict")
    assert "no estimates" in run("review", configure(tmp_path, {"z": {"inputs": ["a"]}}), status=2)
    (tmp_path / "state" / FILE).write_text("not a database" * 100)
    assert "damaged" in run("review", config, status=1)
    (tmp_path / "state" / FILE).unlink()
    assert "no record" in run("review", config, status=2)


def test_the_report_shows_the_same_and_keeps_text_as_text(page, plant, config, tmp_path):
    sensors = yaml.safe_load(config.read_text())["sensors"] | {"unused": {"inputs": ["a"]}}
    path, middle = tmp_path / "review.html", plant.time[600]
    run("review", configure(tmp_path, sensors), "--from", iso(middle), "--report", path)
    page.goto(path.as_uri())
    now = reviewed(config, middle).now
    expect(page.locator(".headline").first).to_contain_text("1 of 2 sensors proved useful")
    expect(card(page, "Sensors")).to_contain_text(f"{now.evidence.rmse:#.3g}")
    caught = card(page, "Excursions").locator("td").nth(1).inner_text()
    assert caught.split()[0] == str(now.excursions.caught)
    expect(page.locator(".chart .main-svg .cartesianlayer")).to_have_count(3)
    assert plotted(page, "Parity")["Scored"][0] == now.evidence.value
    expect(card(page, "Operators' actions").first).to_contain_text(HOSTILE)
    assert_no_programmers_words(page)


def test_an_outage_is_owned_up_to_and_its_excursions_are_missed(tmp_path):
    record = plants.mixer(0, labs=120)
    spec, up = {"max": float(np.quantile(record.truth, 0.6))}, np.r_[:600, 1100:1200]
    driver = Driver(record.tags, name=NAME, spec=spec)
    driver.feed(record.time[up], record.values[up], record.labs, record.tags)
    driver.save_as(tmp_path / "state")
    config = configure(tmp_path, {NAME: {"inputs": list(record.tags), "spec": spec}})
    verdict = reviewed(config).now.verdict
    assert verdict.tone != "good"
    assert re.search(r"no published estimate for [45]\d of the 1\d\d", " ".join(verdict.cautions))
    found = reviewed(config, record.time[730], record.time[1000]).now.excursions
    assert found.missed > found.caught == 0


@pytest.mark.parametrize(("starts", "breaks"), [([0, 1, 2, 8, 9], [3]), ([0, 4, 8, 13, 17], [])])
def test_the_chart_breaks_at_an_outage_but_not_in_a_slow_feed(starts, breaks):
    trend = PublishedHours([Hour(HOUR * k, "good", (), 1, 5, 5, 5) for k in starts], 1).trend(100)
    assert [k for k, value in enumerate(trend.value) if value is None] == breaks
    assert np.flatnonzero(trend.status).tolist() == breaks
