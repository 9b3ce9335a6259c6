"""What `softsensor status` prints of a sensor."""

import re
from types import SimpleNamespace

import numpy as np

from softsensor.cli import status
from softsensor.events import Lab
from tests.driving import Driver
from tests.views.samples import NOW


def test_it_gives_the_spec_and_a_result_below_a_limit_as_such(capsys):
    driver = Driver(["a"], spec={"min": 2, "max": 20})
    labs = [Lab("y", NOW + 600 * n, 13.0 + n % 3, NOW + 600 * n + 60) for n in range(1, 6)]
    labs.append(Lab("y", NOW + 3600, 12.0, NOW + 3660, censored="<"))
    driver.feed(NOW + 60 * np.arange(70), np.sin(np.arange(70))[:, None], labs)
    calm = dict.fromkeys(["offline", "running", "reload_failed", "lab_file_faults"], ())
    status._show(driver.config, SimpleNamespace(sensors=[driver.view], **calm))
    shown = capsys.readouterr().out
    assert re.search(r"Spec +min 2, max 20; \d+% risk of being off it; heading for 1\d", shown)
    assert re.search("The last lab +<12 ", shown)
