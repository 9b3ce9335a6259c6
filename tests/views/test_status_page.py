"""The status page in Chromium."""

import re
from functools import partial
from urllib.parse import urlencode

import numpy as np
import pytest
from msgspec.structs import replace
from playwright.sync_api import expect

from softsensor.events import Event, Lab
from softsensor.readouts import InputView, Movement, Score, TagView
from tests.driving import Driver
from tests.support import free_port
from tests.views.samples import (
    HOSTILE,
    HOUR,
    NOW,
    detail,
    latest,
    newborn,
    record,
    serving,
    trained,
    under_approval,
)


def visit(page, address, name="butane"):
    page.goto(f"{address}/#{urlencode({'sensor': name})}")
    expect(page.locator("h1")).to_have_text(name)


def poll_now(page):
    """As when the reader comes back to the tab."""
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")


def rows(page, card):
    found = page.locator(".card", has=page.get_by_role("heading", name=card)).locator("tbody tr")
    return [" ".join(text.split()) for text in found.all_inner_texts()]


def traces(page):
    page.wait_for_selector(".chart .scatterlayer .trace", state="attached")
    data = page.locator(".chart").evaluate("chart => chart.data.map(t => [t.name, t.x, t.y])")
    return {name: list(zip(x, y, strict=True)) for name, x, y in data}


def test_two_hundred_sensors_are_listed_worst_first_and_can_be_filtered(page, source, address):
    views = [trained(name=f"unit{number}") for number in range(198)]
    doubtful = trained(prediction=latest(quality="uncertain", reasons=("FI102 is frozen",)))
    source.show(*map(detail, [*views, doubtful, newborn()]))
    page.goto(address)
    listed = page.locator("tbody tr")
    expect(listed).to_have_count(200)
    expect(page.locator(".flags .badge")).to_have_text(["1 bad", "1 uncertain", "198 good"])
    expect(listed.nth(0)).to_contain_text("sulfur")
    expect(listed.nth(1)).to_contain_text("FI102 is frozen")
    page.get_by_role("searchbox").fill("UNIT19")
    expect(listed).to_have_count(9)
    page.get_by_role("link", name="unit197").click()
    expect(page.locator("h1")).to_have_text("unit197")


def test_a_sensor_shows_its_estimate_its_skill_and_its_causes(page, source, address):
    source.show(detail(under_approval()))
    page.goto(address)  # a list of one is skipped
    figures = page.locator(".figure")
    expect(figures).to_have_text(["0.412 mol %", "good", "0.370 mol %", "75% less"])
    assert rows(page, "What drives it") == [
        "FI102 frozen 30% −1.30 45 min",
        "TI101 81.40 70% +0.0310 10 min",
    ]
    moved = ["TI101 +0.070", "FI102 −0.030", "Learning from labs +0.010", "Total +0.050"]
    assert rows(page, "What moved it") == moved
    models = ["Live 5 0.412 0.020 −0.001 50", "Candidate 7 0.431 0.015 +0.002 50"]
    assert rows(page, "against candidate") == models
    assert rows(page, "Events") == ["2026-01-01 07:00 drift The errors have grown."]


def test_labs_stand_at_their_sample_times_in_the_plants_zone(page, source, address):
    labs = [
        record(NOW - 9 * HOUR, 0.35, sampled_from=NOW - 17 * HOUR),
        record(NOW - 6 * HOUR, 0.9, "superseded"),
        record(NOW - 6 * HOUR, 0.33),
        record(NOW - 4 * HOUR, 0.5, censored="<"),
        record(NOW - 3 * HOUR, 33.0, "held", "far from the estimate"),
    ]
    source.show(detail(trained(), labs=labs), timezone="Asia/Tokyo")
    visit(page, address)
    drawn = traces(page)
    assert drawn["Lab"] == [("2026-01-01 12:00:00.000", 0.35), ("2026-01-01 15:00:00.000", 0.33)]
    assert drawn["Lab below this"] == [("2026-01-01 17:00:00.000", 0.5)]
    window = [("2026-01-01 04:00:00.000", 0.35), ("2026-01-01 12:00:00.000", 0.35)]
    assert drawn["Composite window"][:2] == window
    [(_, height)] = drawn["Lab not learned, off the scale"]
    assert height < page.locator(".chart").evaluate("chart => chart.layout.yaxis.range[1]") < 0.6
    assert rows(page, "Labs")[0].endswith("held far from the estimate")
    page.get_by_role("button", name="1 h").click()
    expect(page.locator(".legendtext")).to_have_text(["Estimate", "90% interval"])


def test_the_page_follows_the_sensor_and_never_shows_a_bad_estimate_as_one(page, source, address):
    source.show(detail(trained()))
    visit(page, address)
    failed = detail(trained(prediction=latest(quality="bad", reasons=("TI101 is stale",))))
    failed.trend.status[-10:] = [2] * 10
    source.show(failed)
    source.stats.measurements.connected = False
    expect(page.locator(".reasons")).to_have_text("TI101 is stale")
    expect(page.locator(".lead .figure")).to_have_text("–")
    expect(page.locator("#banners")).to_contain_text("receives no measurements")
    expect(page.locator(".legendtext").last).to_have_text("Bad")
    assert [value for _, value in traces(page)["Estimate"][-10:]] == [None] * 10


def test_a_zoomed_chart_stands_still_and_says_so_until_it_is_released(page, source, address):
    source.show(detail(trained()))
    visit(page, address)
    before = traces(page)
    box = page.locator(".chart").bounding_box()
    page.mouse.move(400, box["y"] + 100)
    page.mouse.down()
    page.mouse.move(700, box["y"] + 200, steps=3)
    page.mouse.up()
    expect(page.get_by_text("Paused")).to_be_visible()
    later = detail(trained(prediction=latest(value=0.5)))
    later.trend.status[-1] = 1
    source.show(later)
    poll_now(page)
    expect(page.locator(".lead .figure")).to_have_text("0.500 mol %")
    assert traces(page) == before
    page.mouse.dblclick(500, box["y"] + 150)
    expect(page.get_by_text("Paused")).to_be_hidden()
    poll_now(page)
    expect(page.locator(".legendtext").last).to_have_text("Uncertain")


def test_a_silent_daemon_is_not_taken_for_a_live_one(page, source):
    source.show(detail(trained()))
    port = free_port()
    with serving(source, port) as address:
        visit(page, address)
        traces(page)
    poll_now(page)
    estimate = page.locator(".lead .figure")
    expect(page.locator("#banners")).to_contain_text("The daemon does not answer")
    expect(estimate).to_have_css("text-decoration-line", "line-through")
    with serving(source, port):
        poll_now(page)
        expect(page.locator("#banners")).to_be_empty()
        expect(estimate).to_have_css("text-decoration-line", "none")
    poll_now(page)
    expect(page.locator("#banners")).to_contain_text("The daemon does not answer")
    source.show(detail(newborn()))
    with serving(source, port):
        poll_now(page)
        expect(page.locator("main")).to_contain_text("There is no sensor named butane.")
        assert page.locator("#banners").inner_text() == ""


def test_a_new_sensor_and_an_unknown_one_say_so(page, source, address):
    source.show(detail(newborn()))
    visit(page, address, "sulfur")
    expect(page.locator(".reasons")).to_have_text("no measurements have arrived yet")
    text = page.locator("main").inner_text()
    assert "No lab has arrived yet." in text
    assert not [word for word in ("NaN", "null", "undefined", "Infinity") if word in text]
    page.goto(f"{address}/#sensor=gone")
    expect(page.locator("main")).to_contain_text("There is no sensor named gone.")


def test_hostile_text_stays_text_on_the_page_and_in_the_chart(page, source, address):
    view = trained(
        name=HOSTILE,
        unit=HOSTILE,
        prediction=latest(quality="uncertain", reasons=(HOSTILE,)),
        tags=[TagView(HOSTILE, 1.0, "ok")],
        inputs=[InputView(HOSTILE, 1.0, 2.0, 60.0)],
    )
    source.show(
        detail(
            view,
            labs=[record(NOW - 24 * HOUR, 0.5, id=HOSTILE, reason=HOSTILE)],
            events=[Event(NOW, HOSTILE, "command", HOSTILE)],
            movement=Movement(NOW, 0.1, {HOSTILE: 0.1}, 0.0),
        ),
        detail(newborn()),
    )
    page.goto(address)
    page.get_by_role("link", name=HOSTILE).click()
    expect(page.locator("h1")).to_have_text(HOSTILE)
    for card in ("What drives it", "What moved it", "Labs", "Events"):
        assert HOSTILE in rows(page, card)[0]
    expect(page.locator(".ytitle")).to_have_text(HOSTILE)
    page.locator(".chart .point").first.hover(force=True)
    expect(page.locator(".hovertext")).to_contain_text(HOSTILE)
    assert page.locator("main img, main a").count() == 0


def test_a_lab_file_that_cannot_be_read_is_named(page, source, address):
    source.show(detail(trained()))
    source.stats.folder_faults["lims"] = [f"{HOSTILE}.csv has no row of headings"]
    visit(page, address)
    expect(page.locator("#banners")).to_contain_text(f"{HOSTILE}.csv has no row")


def at_risk(**changes):
    outlook = {"off_spec": 0.2, "heading": 0.56, "heading_off_spec": 0.9, "heading_by": NOW + 1800}
    return trained(spec_max=0.45, prediction=latest(**outlook), **changes)


def test_the_spec_the_risk_and_the_heading_are_shown(page, source, address):
    view = at_risk(last_lab=12, last_lab_censored="<", worse_than_last_lab=True)
    labs = [record(NOW - 14 * HOUR, 0.51), record(NOW - 3 * HOUR, 12, censored="<")]
    source.show(detail(view, labs=labs), detail(newborn()))
    page.goto(address)
    listed = page.locator("tbody tr").last.locator("td")
    expect(listed).to_contain_text(["20%", "0.560 by 12:30, risk 90%", "<12", "more, lately"])
    page.get_by_role("link", name="butane").click()
    expect(page.locator(".figure")).to_contain_text(["20%", "<12", "more, lately"])
    expect(page.locator(".tiles")).to_contain_text("Heading for 0.560 by 12:30, risk 90%")
    expect(page.locator(".reasons li")).to_have_text(["FI102: frozen", "1 lab held"])
    assert {y for _, y in traces(page)["Spec max 0.45"]} == {0.45}
    below, above = rows(page, "Labs")
    assert below.endswith("learned")
    assert above.endswith("off spec The estimate said so 60 min earlier.")


def test_focus_stays_on_a_sensor_while_the_list_changes(page, source, address):
    source.show(detail(trained()), detail(under_approval()))
    page.goto(address)
    link = page.get_by_role("link", name="propane").element_handle()
    link.focus()
    source.show(detail(trained()), detail(under_approval(prediction=latest(quality="bad"))))
    poll_now(page)
    expect(page.locator("tbody tr").first).to_contain_text("propane")
    assert link.evaluate("link => link === document.activeElement")


def test_a_period_is_explained_after_a_drag_or_by_the_keyboard(page, source, address):
    source.show(detail(trained()))
    visit(page, address)
    traces(page)
    page.locator(".chart").focus()
    page.keyboard.press("ArrowLeft")
    expect(page.locator(".hovertext")).to_contain_text("2026-01-01 11:50:00")
    page.get_by_role("slider", name="To").press("ArrowLeft")
    moved = page.locator(".card", has_text="What moved it")
    expect(moved).to_contain_text("2025-12-30 12:00 to 2026-01-01 11:50")
    assert rows(page, "What moved it")[-1] == "Total −0.034"
    page.get_by_role("button", name="Paused").press("Enter")
    expect(moved).to_contain_text("since the last lab")
    box = page.locator(".nsewdrag").first.bounding_box()
    page.mouse.move(box["x"] + 0.26 * box["width"], box["y"] + 100)
    page.mouse.down()
    page.mouse.move(box["x"] + 0.51 * box["width"], box["y"] + 100, steps=3)
    page.mouse.up()
    expect(moved).to_contain_text(re.compile("2025-12-31 00:.0 to 2025-12-31 12:.0"))


def test_a_phone_shows_everything_and_scrolls_over_the_chart(browser, source, address):
    reasons = tuple(f"TI10{n} is stale" for n in range(7))
    precise = latest(value=0.82878, quality="uncertain", reasons=reasons)
    view = trained(prediction=precise, score=Score(50, 0.0002, 0.0, 0.9))
    source.show(detail(view), detail(at_risk(name="propane")))
    hidden = """() => [...document.querySelectorAll("td, .figure, .reasons")].filter(
        (e) => e.getBoundingClientRect().right > innerWidth || e.scrollWidth > e.clientWidth + 1
            || e.scrollHeight > e.clientHeight + 9).map((e) => e.innerText)"""
    with browser.new_context(viewport={"width": 390, "height": 1000}, has_touch=True) as phone:
        page = phone.new_page()
        page.goto(address)
        expect(page.locator("tbody tr")).to_have_count(2)
        assert page.evaluate(hidden) == []
        page.get_by_role("link", name="butane").tap()
        traces(page)
        assert page.evaluate(hidden) == []
        y = page.locator(".chart").bounding_box()["y"] + 150
        touch = partial(phone.new_cdp_session(page).send, "Input.dispatchTouchEvent")
        for step, kind in enumerate(["touchStart", *["touchMove"] * 4]):
            touch({"type": kind, "touchPoints": [{"x": 200, "y": y - 40 * step}]})
        page.wait_for_function("() => scrollY > 0")


def test_labs_are_listed_as_they_came_readable_or_not(page, source, address):
    shown = detail(trained())
    late = replace(record(NOW - 500 * HOUR, 0.777), received_at=NOW - 60)
    shown.labs[:] = [late, *(record(NOW - age * HOUR, 0.4) for age in range(80, 2, -1))]
    source.show(shown)
    source.messages.append((NOW, "plant/labs/a", b"{", HOSTILE))
    visit(page, address)
    unreadable, old, *_ = rows(page, "Labs")
    assert unreadable.endswith(f"A message on plant/labs/a at 2026-01-01 12:00: {HOSTILE}")
    assert "0.777" in old


def test_the_trend_runs_on_through_the_autumn_clock_change(page, source, address):
    change = 1_761_440_400  # 2025-10-26 01:00 UTC
    shown = detail(trained(), labs=[])
    shown.trend.time[:] = [time - NOW + change + 2 * HOUR for time in shown.trend.time]
    source.show(shown, timezone="Europe/Berlin")
    visit(page, address)
    places = [x for x, _ in traces(page)["Estimate"]]
    assert places == sorted(set(places))
    assert places[-1] == "2025-10-26 04:00:00.000"
    expect(page.locator(".xtitle")).to_contain_text("The clocks changed")


def test_an_outage_is_marked_and_a_formula_has_its_value(page, source, address):
    driver = Driver({"ratio": {"formula": "a / b", "transform": "log"}}, name="butane")
    time = NOW + 60 * np.r_[0:200, 230:300]
    driver.feed(time[:5], [[6, 2]] * 5, [Lab("butane", NOW + 60, 1.0, NOW + 120)])
    driver.feed(time[5:], np.c_[6 + np.sin(time[5:] - time[-1]), 2 + 0 * time[5:]])
    view = replace(driver.view, now=NOW + 359 * 60)  # and the feed has stopped again
    source.show(detail(view, trend=driver.engine.trend("butane"), labs=[]))
    visit(page, address)
    marked = [x[11:16] for x, y in traces(page)["Bad"] if y == 1]
    assert marked[-3:] == ["15:50", "16:59", "17:59"]
    assert "15:19" < marked[-4] < "15:30"
    assert any(row.startswith("ratio 3.000") for row in rows(page, "What drives it"))


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_faint_text_has_the_contrast_that_wcag_asks_for(page, address, scheme):
    def luminance(name):
        rgb = np.array([*bytes.fromhex(page.evaluate("name => colour(name)", name)[1:])]) / 255
        return ((rgb + 0.055) / 1.055) ** 2.4 @ [0.2126, 0.7152, 0.0722] + 0.05

    page.emulate_media(color_scheme=scheme)
    page.goto(address)
    darker, lighter = sorted(map(luminance, ["faint", "card"]))
    assert lighter / darker >= 4.5
