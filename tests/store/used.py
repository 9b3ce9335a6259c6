"""A state that holds every verdict, each kind of declaration, a freeze and two approvals."""

from msgspec.structs import replace

from softsensor.events import Command, Lab
from tests.driving import Driver
from tests.engine.tank import START, TAGS, Tank

RENAMED = ("a", "b2", "c", "d")
APPROVAL = {"approval": True, "ramp": "0s"}
ROWS = 400


def plant():
    """The transmitter of `a` reads 1.5 too high from row 250 on."""
    tank = Tank.make(ROWS + 100)
    tank.x[250:, 0] += 1.5
    tank.noise[[200, 390]] = 8
    return tank


def fill(store):
    tank = plant()

    def order(driver, action, **terms):
        driver.give(Command(action, driver.name, by="operator", note=f"{action} note", **terms))

    frozen = Driver(TAGS, store=store)
    tank.feed(frozen, 0, 250)
    order(frozen, "recalibration", tag="a", at=tank.time[250], offset=1.5)
    order(frozen, "exclude", at=tank.time[95], until=tank.time[115])
    order(frozen, "turnaround", at=tank.time[295])
    tank.feed(frozen, 250, 350)
    frozen.give(Lab("y", tank.time[190], None, withdrawn=True))
    frozen.give(tank.lab(50, value=tank.lab(50).value + 0.05, reported_at=None))
    frozen.give(Lab("y", START - 600, 50.0), Lab("elsewhere", START, 1.0), tank.lab(450))
    order(frozen, "freeze")
    tank.feed(frozen, 350, ROWS)
    order(frozen, "rename", tag="b", new_tag="b2")
    frozen.engine.save()

    tank, approved = Tank.make(ROWS + 100), Driver(TAGS, "z", store, control=APPROVAL)
    for start, stop in (0, 250), (250, 330), (330, ROWS):
        tank.feed(approved, start, stop, [replace(x, sensor="z") for x in tank.labs(start, stop)])
        if stop < ROWS:
            order(approved, "approve")
    approved.engine.save()
    store.commit()
