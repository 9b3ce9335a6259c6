"""Reports of real runs of the engine, opened in Chromium."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from msgspec import structs
from playwright.sync_api import expect

from softsensor.config import parse
from softsensor.engine import Engine
from softsensor.events import label_code
from softsensor.replay.qualities import Qualities
from softsensor.replay.report import Report
from softsensor.store import Store
from tests import plants
from tests.driving import Driver
from tests.views.samples import HOSTILE


@pytest.fixture
def show(page, tmp_path):
    """Replays a record and opens its report. Returns the driver."""

    def show(record, inputs=None, problems=(), joined_by_lines=False, **settings):
        name = record.labs[0].sensor if record.labs else plants.SENSOR
        driver = Driver(inputs or record.tags, name=name, **settings)
        driver.feed(record.time, record.values, record.labs, record.tags)
        report, path = Report(), tmp_path / "report.html"
        qualities = Qualities(record.labs)
        for predictions in driver.predictions:
            qualities.add(predictions)
            report.add(predictions)
        report.write(
            path,
            driver.config,
            driver.engine,
            driver.store,
            problems,
            [Path("history.csv")],
            joined_by_lines,
            qualities,
        )
        page.goto(path.as_uri())
        return driver

    return show


def card(page, title):
    return page.locator(".card", has=page.get_by_role("heading", name=title))


def plotted(page, title):
    data = card(page, title).locator(".chart").evaluate("c => c.data.map(t => [t.name, t.x, t.y])")
    return {name: (x, y) for name, x, y in data}


def assert_no_programmers_words(page):
    text = page.locator("body").inner_text().replace("false call", "")
    assert not [word for word in ("NaN", "null", "undefined", "Infinity", "false") if word in text]


def test_a_good_sensor_is_shown_to_beat_its_rivals(page, show):
    record = plants.mixer(0, labs=130)
    record.labs[90] = structs.replace(record.labs[90], value=10 * record.labs[90].value)
    driver = show(record, problems=["3 cells of flow say 'Bad'."])
    verdict = "This sensor is useful: it beats the last lab, a constant and a linear model"
    expect(page.locator(".headline")).to_contain_text(verdict)
    expect(page.locator(".chart .main-svg .cartesianlayer")).to_have_count(4)

    # The figures are those of the published predictions, against the labs as they were given.
    published = dict(zip(driver.output.time, driver.output.value, strict=True))
    scored = [lab for k, lab in enumerate(record.labs) if k > 30 and k != 90]
    labs, estimates = [lab.value for lab in scored], [published[lab.sampled_at] for lab in scored]
    errors = np.subtract(estimates, labs)
    np.testing.assert_allclose(plotted(page, "Parity")["Scored"], [labs, estimates])
    np.testing.assert_allclose(plotted(page, "Residuals")["Scored"][1], errors)
    expect(page.locator(".figure").first).to_have_text(f"{np.sqrt(np.mean(errors**2)):#.3g}")
    curves = plotted(page, "Learning curve")
    assert curves.keys() == {"Soft sensor", "Last lab", "Constant", "Linear model"}
    assert curves["Soft sensor"][1][-1] == pytest.approx(np.sqrt(np.mean(errors[-16:] ** 2)))

    expect(card(page, "Labs not learned").locator("tbody tr")).to_have_count(1)
    expect(card(page, "Why quality").get_by_text("warming up")).to_have_count(1)
    expect(card(page, "Data problems")).to_contain_text("3 cells of flow say 'Bad'.")
    expect(page.locator("main")).not_to_contain_text("joined by lines")
    assert_no_programmers_words(page)


def test_a_sensor_with_useless_inputs_is_not_praised(page, show):
    show(plants.only_tags(plants.mixer(0, labs=60, pace=2), "level", "ambient"))
    expect(page.locator(".verdict.bad .headline")).to_contain_text("This sensor is no use")


def test_with_a_spec_the_excursions_are_counted(page, show):
    record = plants.mixer(0, labs=60)
    limit = float(np.median(record.truth))
    driver = show(record, spec={"max": limit})
    outside = np.array([False] + [each.lab.value > limit for each in driver.labs[15:]])
    caught, missed, *_ = card(page, "Excursions").locator("td").all_inner_texts()
    assert int(caught) + int(missed) == np.sum(outside[1:] & ~outside[:-1])
    assert int(caught) > 0
    expect(page.locator(".verdict")).to_contain_text("labs with a good estimate")


@pytest.mark.parametrize("labs", [0, 36])
def test_a_history_in_which_nothing_moves_still_gets_a_report(page, show, labs):
    record = plants.with_results(plants.mixer(0, labs=36), lambda value: 0 * value)
    ones = np.ones(len(record.time))
    record = plants.with_tags(record, constant=ones, absent=np.nan * ones)
    show(replace(record, labs=record.labs[:labs]), ["constant", "absent"], spec={"max": 20})
    expect(page.locator(".headline")).to_have_count(1)
    assert_no_programmers_words(page)


def test_a_driven_input_is_found_behind_a_formula(page, show):
    record = plants.loosely_controlled_column(0, days=5)
    show(record, {f"my_{tag}": {"formula": f"2 * {tag}"} for tag in record.tags})
    expect(page.locator(".verdict")).to_contain_text("my_reflux looks driven by earlier labs")


@pytest.mark.parametrize(
    ("gain", "fit"), [(None, False), ({"min": -5, "max": 5}, False), ({"max": 0}, True)]
)
def test_a_steered_plant_is_not_fit_for_control_until_the_sign_is_declared(page, show, gain, fit):
    control = {"control": {"manipulated": {"reflux": gain}}} if gain else {}
    show(plants.loosely_controlled_column(0, days=5), **control)
    warning = page.locator(".verdict .banner", has_text="reflux looks driven by earlier labs")
    expect(warning).to_contain_text("after a high result it is raised")
    assert ("Not fit for control" in warning.inner_text()) is not fit


def test_batches_are_scored_one_by_one(page, show):
    record = plants.mixer(0, labs=40)
    lots = np.array([label_code(f"B{row // 100}") for row in range(len(record.time))])
    driver = show(plants.with_tags(record, lot=lots), inputs=record.tags, batch="lot")
    rows = card(page, "By batch").locator("tbody tr")
    expect(rows).to_have_count(4)
    errors = [each.estimate - each.lab.value for each in driver.labs[10:20]]
    _, labs, rmse, *_ = rows.nth(1).locator("td").all_inner_texts()
    assert int(labs) == 10
    assert float(rmse) == pytest.approx(np.sqrt(np.mean(np.square(errors))), rel=0.01)


def test_hostile_text_stays_text(page, show):
    record = plants.mixer(0, labs=30)
    name = "<img src=x onerror=window.hacked=1><!--&amp;'\""  # a sensor's name is also a topic's
    labs = [
        structs.replace(lab, sensor=name, id=f"{HOSTILE}{k}") for k, lab in enumerate(record.labs)
    ]
    labs[0] = structs.replace(labs[0], sampled_at=record.time[0] - 86400)
    record = replace(record, tags=(HOSTILE, *record.tags[1:]), labs=labs)
    show(record, unit=HOSTILE, problems=[HOSTILE], joined_by_lines=True)
    expect(page.locator("h1")).to_have_text(name)
    for title in ("What drives it", "Labs not learned", "Data problems"):
        expect(card(page, title)).to_contain_text(HOSTILE)
    expect(card(page, "Parity").locator(".xtitle")).to_have_text(f"Lab ({HOSTILE})")
    card(page, "sample times").locator(".point").nth(15).hover(force=True)
    expect(page.locator(".hovertext")).to_contain_text(HOSTILE)
    expect(card(page, "Data problems")).to_contain_text("joined by lines")
    assert page.locator("main img, main a").count() == 0


def test_many_sensors_without_data_get_no_verdict(page, tmp_path):
    config = parse({"sensors": {f"unit{k}": {"inputs": ["flow"]} for k in range(8)}})
    with Store.temporary() as store:
        Report().write(tmp_path / "report.html", config, Engine(config, store), store)
    page.goto((tmp_path / "report.html").as_uri())
    expect(card(page, "Sensors").get_by_text("No verdict")).to_have_count(8)
    page.get_by_role("link", name="unit7").click()
    expect(page.locator("#sensor-8 .headline")).to_contain_text("No verdict")
    assert_no_programmers_words(page)
