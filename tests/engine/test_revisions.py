"""However the past is revised, the model is the one that a right record would have given."""

import numpy as np
import pytest
from msgspec.structs import replace

from softsensor.engine import training
from softsensor.events import Command, Lab, Readings, UsageError
from softsensor.store.logbook import in_force
from tests.driving import Driver
from tests.engine.tank import TAGS, Tank, naming

# Two models agree if their estimates differ by less than this share of the interval's half-width,
# as a root mean square.
TOLERANCE = 0.05


def disagreement(tank, driver, clean, start):
    ours, theirs = (tank.feed(each, start, start + 40, labs=[]) for each in (driver, clean))
    return np.sqrt(np.mean(((ours.value - theirs.value) / (theirs.high - theirs.value)) ** 2))


def last_declaration(driver):
    return in_force(driver.store.commands())[-1].id


def deliveries(tank, rng, rows):
    """The plant's rows and labs in a mess, with wrong labs and declarations that are put right."""
    plan = []  # (the row after which it comes, what comes)
    outages = [
        range(start, start + rng.integers(3, 70)) for start in rng.integers(40, rows - 90, 3)
    ]
    for row in range(rows):
        outage = next((each for each in outages if row in each), None)
        late = outage and outage.stop + 5 + rng.choice([0.001 * row, 10 * rng.random()])
        plan.append((late or row, tank.readings(row)))
        if rng.random() < 0.05:
            plan.append((min((late or row) + 30 * rng.random(), rows), tank.readings(row)))
    for row in range(0, rows - 10, 10):
        lab, delay = tank.lab(row, id=f"S{row}"), 2.5 + rng.choice([0, 0, 80]) * rng.random()
        if rng.random() < 0.15:
            plan.append((row + 2.5, replace(lab, value=lab.value + rng.choice([0.4, 9]))))
            lab, delay = replace(lab, reported_at=lab.reported_at + 60), delay + 20
        plan += [(row + delay + 50 * again, lab) for again in range(rng.integers(1, 3))]
    for row in rng.integers(20, rows - 20, 2):
        stray = tank.lab(row, id=f"X{row}", value=45.0)
        plan += [
            (row + 3, stray),
            (row + 60 * rng.random(), replace(stray, withdrawn=True, reported_at=None)),
        ]
    for row in rng.integers(100, rows, 3):
        at = tank.time[row - rng.integers(90)] + 1
        command = [
            Command("exclude", at=at - 9000, until=at),
            Command("turnaround", at=at),
            Command("recalibration", tag=TAGS[row % 4], at=at, gain=1.01, offset=0.1),
        ][rng.integers(3)]
        plan.append((row, ("declare", command, row + 40 * rng.random())))
    plan += [(row, "restart") for row in rng.integers(0, rows, 4)]
    return plan


@pytest.mark.parametrize("seed", range(8))
def test_a_messy_delivery_gives_the_model_of_a_clean_replay(seed):
    tank, rng, rows = Tank.make(540, seed), np.random.default_rng(seed), 500
    plan, driver = deliveries(tank, rng, rows), Driver(TAGS)
    while plan:
        plan.sort(key=lambda entry: entry[0])
        _, item = plan.pop(0)
        if item == "restart":
            driver.restart()
        elif isinstance(item, tuple):
            driver.give(item[1])
            plan.append((item[2], Command("undo", undoes=last_declaration(driver))))
        else:
            driver.give(item)
    clean = Driver(TAGS)
    tank.feed(clean, 0, rows, tank.labs(0, rows - 10))
    assert driver.view.labs_learned == clean.view.labs_learned
    assert driver.view.labs_without_inputs == 0
    found = disagreement(tank, driver, clean, rows)
    print(f"{found:.4f}")
    assert found < TOLERANCE


@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize("live_rows_first", [False, True])
def test_a_day_of_rows_that_follow_their_labs_gives_the_timely_model(restart, live_rows_first):
    tank, clean = Tank.make(2200), Driver(TAGS)
    labs = [*tank.labs(0, 600), *tank.labs(600, 2040, every=50)]
    tank.feed(clean, 0, 2060, labs)
    driver = Driver(TAGS, clock="wall")
    tank.feed(driver, 0, 600, labs[:60])
    now = tank.time[2060]
    if live_rows_first:
        driver.give(*map(tank.readings, range(2040, 2060)), now=now)
    else:  # the gateway is heard from, and then works through its buffer
        driver.give(tank.readings(600), now=tank.time[600])
        for wait in (0, 200):
            driver.give(now=now + wait)
    driver.give(*labs[60:], now=now + 200)
    assert driver.view.labs_without_inputs >= 28
    if restart:
        driver.restart()
    for start in range(600, 2060, 20):
        driver.give(*map(tank.readings, range(start, start + 20)), now=now + 200 + start / 100)
    driver.give(now=now + 280)
    assert driver.view.labs_without_inputs == 0
    driver.engine.save()
    assert disagreement(tank, Driver(TAGS, store=driver.store), clean, 2060) < TOLERANCE


def test_one_late_row_fills_its_own_minutes_and_no_more():
    tank = Tank.make()
    driver = tank.trained(300)
    tank.feed(driver, 600, 620, [tank.lab(row) for row in (401, 410, 500)])
    driver.give(tank.readings(400))
    assert [np.isnan(example.bands[0]).all() for example in driver.examples[-3:]] == [0, 1, 1]


def test_a_refused_reading_does_not_get_in_by_being_sent_again():
    tank = Tank.make()
    tank.x[650:700, 1] = tank.x[649, 1]
    driver = tank.trained(720)
    driver.give(*map(tank.readings, range(650, 700)))
    assert np.isnan(driver.examples[68].bands[0, 1])


@pytest.mark.parametrize("on_change", [False, True])
def test_a_gateway_that_is_hours_behind_is_stale(on_change):
    tank = Tank.make()
    driver = tank.trained(400)
    for row in range(400, 700):
        driver.give(Readings(tank.time[row], TAGS[1:], tank.x[row, 1:].tolist()))
        if row >= 550:
            driver.give(Readings(tank.time[row - 150], ("a",), [tank.x[row - 150, 0]], on_change))
    assert naming(driver.output, "a: stale")[-140:].all()
    assert driver.view.tags[0].health == "stale"


def test_an_exclusion_says_what_it_takes_and_can_be_undone():
    tank = Tank.make()
    driver, clean = tank.trained(), tank.trained()
    done = driver.engine.command(Command("exclude", at=0.0, until=tank.time[575]))
    assert "58 labs, of 60" in done
    driver.give()
    assert driver.view.labs_learned == 2
    driver.restart()
    driver.give(Command("undo", undoes=last_declaration(driver)))
    assert disagreement(tank, driver, clean, 600) < 0.01
    assert [command.action for command in driver.store.commands()] == ["exclude", "undo"]
    with pytest.raises(UsageError):
        driver.give(Command("undo", undoes=1))


def test_an_undone_recalibration_leaves_even_a_formula_as_it_was():
    tank = Tank.make()
    driver = tank.trained(inputs={"ratio": {"formula": "a / b"}, "a": None, "b": None})
    before = np.array([example.bands for example in driver.examples])
    driver.give(Command("recalibration", tag="a", at=tank.time[5], gain=2, offset=1))
    assert driver.examples[-1].bands[0, 1] == pytest.approx((tank.x[590, 0] - 1) / 2)
    driver.give(Command("undo", undoes=1))
    np.testing.assert_array_equal([example.bands for example in driver.examples], before)


@pytest.mark.parametrize("pin", ["freeze", "approve"])
def test_a_pinned_model_is_untouched_by_revisions_and_can_be_rolled_back(pin):
    tank, drivers = Tank.make(), []
    for _ in range(2):
        driver = tank.trained(400, control={"approval": pin == "approve", "ramp": "0s"})
        driver.give(*[Command("approve")] * (pin == "approve"))
        tank.feed(driver, 400, 600)
        driver.give(Command(pin))
        drivers.append(driver)
    revised, version = drivers[0], drivers[0].view.version
    for row in range(20, 90, 10):  # more rebuilds than snapshots are kept
        revised.give(tank.lab(row, value=tank.lab(row).value + 0.5, reported_at=None))
    revised.give(Command("exclude", at=tank.time[200], until=tank.time[590]))
    revised.restart()
    assert revised.view.version == version
    for start in (600, 650):
        ours, theirs = (tank.feed(each, start, start + 50, labs=[]).value for each in drivers)
        # An earlier approval's offset follows the labs since, which differ.
        offset = (ours - theirs)[0] if (pin, start) == ("approve", 650) else 0
        assert ours - offset == pytest.approx(theirs, abs=1e-4)
        for each in drivers * (start == 600):
            each.give(Command("rollback"))
    assert revised.view.version < version


@pytest.mark.parametrize("pin", ["freeze", "approve"])
def test_a_pinned_model_is_bad_once_the_readings_that_it_learnt_from_are_rescaled(pin):
    tank = Tank.make()
    driver = tank.trained(control={"approval": pin == "approve", "ramp": "0s"})
    driver.give(
        Command("recalibration", tag="a", at=tank.time[5], offset=3), Command("undo", undoes=1)
    )
    driver.give(Command("recalibration", tag="a", at=tank.time[0], offset=3))
    driver.give(Command(pin))
    driver.give(Command("recalibration", tag="b", at=tank.time[599] + 1, offset=0))
    assert (tank.feed(driver, 600, 610, labs=[]).status == 0).all()
    driver.give(Command("undo", undoes=3))
    output = tank.feed(driver, 610, 630, labs=[])
    assert (output.status == 2).all()
    assert tank.rmse(output) < 0.2


@pytest.mark.parametrize("kept", [2, 12])
def test_a_rollback_undoes_what_a_wrong_exclusion_did_to_the_model(kept):
    tank = Tank.make()
    driver = tank.trained()
    before = driver.view
    driver.give(Command("exclude", at=0.0, until=tank.time[595 - 10 * kept]))
    driver.give(Command("rollback"))
    assert driver.view.version == before.version
    assert driver.view.labs_learned > 50


def test_a_frozen_approved_model_stays_when_approval_is_switched_off():
    tank = Tank.make()
    driver = tank.trained(400, control={"approval": True})
    driver.give(Command("approve"))
    tank.feed(driver, 400, 600)
    driver.give(Command("freeze"))
    driver.engine.save()
    assert Driver(TAGS, store=driver.store).view.version == driver.view.version


def test_a_correction_that_can_never_count_is_set_aside_and_stops_nothing():
    tank = Tank.make()
    driver = tank.trained(200)
    driver.engine.accept(tank.lab(50, value=9.9e37, reported_at=None))
    assert not driver.engine.advance(tank.time[200]).unfinished
    assert driver.view.verdicts == {"learned": 20, "set_aside": 1}


def test_a_lab_reported_in_the_wrong_year_counts_once_it_is_sent_with_the_right_one():
    tank = Tank.make()
    driver = tank.trained(200)
    driver.give(tank.lab(195, delay=500_000), tank.lab(195))
    assert driver.view.labs_learned == 21


def test_a_model_is_bad_until_it_is_approved_and_again_when_its_inputs_change():
    tank = Tank.make()
    driver = tank.trained(control={"approval": True})
    assert (driver.output.status == 2).all()
    assert [event.kind for event in driver.events].count("unapproved") == 1
    driver.give(Command("approve"))
    assert (tank.feed(driver, 600, 620).status == 0).all()
    driver.engine.save()
    changed = Driver(TAGS[:3], store=driver.store, control={"approval": True})
    changed.give()
    output = tank.feed(changed, 620, 640)
    assert naming(output, "can no longer run").all()
    assert (output.status == 2).all()
    assert tank.rmse(output) < 0.2
    changed.give(Command("approve"))
    assert (tank.feed(changed, 640, 660).status < 2).all()


@pytest.mark.parametrize(("ramp", "minutes"), [("6h", 5), ("2m", 2)])
def test_a_rollback_is_ramped_out_within_minutes(ramp, minutes):
    tank, outputs = Tank.make(), []
    tank.truth[400:] += np.linspace(0, 4, 500)
    for each in (ramp, "0s"):
        driver = tank.trained(control={"ramp": each})
        driver.give(Command("rollback", version=driver.view.version - 3))
        outputs.append(tank.feed(driver, 600, 620).value)
    rest = outputs[0] - outputs[1]
    assert abs(rest[0]) > 0.05
    assert rest[minutes - 1 :] == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize("clock", ["wall", "data"])
def test_predictions_go_on_through_a_flood_of_labs(clock):
    tank = Tank.make(700)
    driver, now = tank.trained(clock=clock), tank.time[600]
    for n in range(3000):
        driver.engine.accept(tank.lab(300 + n % 290, id=str(n), reported_at=None), now)
    for row in range(600, 610):
        driver.engine.accept(tank.readings(row), tank.time[row])
        step = driver.engine.advance(tank.time[row])
        assert [p.time[-1] for p in step.predictions] == [tank.time[row]]
        assert step.unfinished
    assert driver.view.labs_learned == 60


def test_a_long_rebuild_goes_in_chunks_and_outlasts_a_restart(monkeypatch):
    monkeypatch.setattr(training, "CHUNK", 20)
    tank, driver = Tank.make(), Driver(TAGS)
    tank.feed(driver, 0, 700, labs=[])
    for lab in tank.labs(0, 700):
        driver.engine.accept(lab)
    (first,) = driver.engine.advance().retrains
    driver.engine.accept(first.run())
    assert driver.view.labs_learned == 20
    driver.restart()
    driver.give()
    assert driver.view.labs_learned == 70
    assert tank.rmse(tank.feed(driver, 700)) < 0.15


def test_only_the_newest_labs_are_screened_again(monkeypatch):
    monkeypatch.setattr(training, "REPLAYED", 30)
    tank = Tank.make()
    driver = tank.trained(800)
    driver.give(Lab("y", tank.time[10], None, withdrawn=True))
    forecasts = [example.memo[0] for example in driver.examples]
    assert list(np.isnan(forecasts)[:51]) == [True] * 49 + [False] * 2
    assert [example.lab_index for example in driver.examples] == list(range(1, 80))
    assert tank.rmse(tank.feed(driver, 800)) < 0.15


def test_many_labs_of_one_sample_time_take_a_fixed_number_of_steps_each():
    tank, steps = Tank.make(), []
    for count in (200, 800):
        driver = tank.trained(20)
        steps.append(0)

        def count_steps():
            steps[-1] += 1

        driver.store._connection.set_progress_handler(count_steps, 100)
        for n in range(count):
            driver.engine.accept(tank.lab(15, id=str(n)))
        driver.engine.advance()
    assert steps[1] < 5 * steps[0]


def test_duplicates_are_told_of_and_not_stored():
    tank = Tank.make()
    driver = tank.trained(100)
    stored = len(driver.store.events(limit=None))
    driver.give(*[tank.lab(50)] * 500)
    assert len(driver.store.events(limit=None)) == stored
    assert driver.events[-1].detail["verdict"] == "duplicate"


def test_another_instances_lab_is_kept_in_silence_until_its_sensor_is_added():
    tank = Tank.make()
    driver = tank.trained(100)
    told = len(driver.events)
    driver.give(replace(tank.lab(150), sensor="z"))
    assert len(driver.events) == told
    assert not driver.store.events("z")
    added = Driver(TAGS, "z", driver.store)
    tank.feed(added, 100, 200, labs=[])
    assert added.view.labs_learned == 1
