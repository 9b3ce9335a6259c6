"""The status page in Chromium."""

from urllib.parse import urlencode

from playwright.sync_api import expect

from softsensor.events import Event
from softsensor.readouts import InputView, Movement, TagView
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
