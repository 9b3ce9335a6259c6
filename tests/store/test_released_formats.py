"""States written by released versions must open whole. Add a file for each new format; change none.

`python -m tests.store.test_released_formats` writes the one for the present format.
"""

import lzma
import tempfile
from pathlib import Path

import numpy as np
import pytest

from softsensor.events import Command, Lab
from softsensor.store import Store
from softsensor.store.database import FILE, FORMAT
from tests.driving import Driver
from tests.engine.tank import TAGS, Tank


def sample(number):
    return Path(__file__).with_name(f"format-{number}.db.xz")


@pytest.mark.parametrize("number", range(1, FORMAT + 1))
def test_a_released_state_opens_whole(number, tmp_path):
    (tmp_path / FILE).write_bytes(lzma.decompress(sample(number).read_bytes()))
    tank = Tank.make(300)
    with Store.open(tmp_path) as store:
        driver = Driver(TAGS, store=store)
        assert driver.view.verdicts == {
            "learned": 19,
            "withdrawn": 1,
            "superseded": 1,
            "waiting": 1,
        }
        assert driver.view.frozen
        assert len(driver.engine.trend("y").time) == 200
        assert store.events(kinds=["command"])[0].detail["by"] == "operator"
        example = store.examples("y", TAGS)[3]
        assert example.value == tank.lab(30).value
        assert example.bands[0] == pytest.approx(tank.x[30], abs=1e-5)
        output = tank.feed(driver, 200, 230, labs=[])
    assert np.abs(output.value - tank.truth[200:230]).mean() < 0.4


if __name__ == "__main__":
    tank = Tank.make(300)
    driver = tank.trained(200)
    driver.give(Lab("y", tank.time[190], None, withdrawn=True), tank.lab(250))
    driver.give(Command("freeze", by="operator"))
    driver.engine.save()
    with tempfile.TemporaryDirectory() as folder:
        driver.store.save_as(Path(folder))
        sample(FORMAT).write_bytes(lzma.compress(Path(folder, FILE).read_bytes()))
