"""A linear plant small enough to reason about: y = 50 + 2·a − b + c/4, and d does nothing."""

from dataclasses import dataclass

import numpy as np
from scipy.signal import lfilter

from softsensor.events import Lab, Readings
from tests.driving import Driver

START = 1_767_225_600.0
TAGS = ("a", "b", "c", "d")
GAINS = np.array([2, -1, 0.25, 0])


@dataclass
class Tank:
    time: np.ndarray
    x: np.ndarray
    truth: np.ndarray
    noise: np.ndarray

    @classmethod
    def make(cls, rows=900, seed=0, period=60.0):
        rng = np.random.default_rng(seed)
        x = lfilter([0.3], [1, -0.95], rng.normal(size=(rows, len(TAGS))), axis=0)
        time = START + period * np.arange(rows)
        return cls(time, x + np.array([10, 20, 30, 40]), 50 + x @ GAINS, rng.normal(0, 0.1, rows))

    def lab(self, row, delay=3, **changes):
        at = float(self.time[row])
        value = float(self.truth[row] + self.noise[row])
        reported_at = at + delay * float(self.time[1] - self.time[0])
        fields = {"sampled_at": at, "value": value, "reported_at": reported_at} | changes
        return Lab("y", **fields)

    def labs(self, start=0, stop=None, every=10, delay=3):
        return [self.lab(row, delay) for row in range(start, stop or len(self.time), every)]

    def readings(self, row):
        return Readings(float(self.time[row]), TAGS, self.x[row].tolist())

    def feed(self, driver, start=0, stop=None, labs=None):
        labs = self.labs(start, stop) if labs is None else labs
        return driver.feed(self.time[start:stop], self.x[start:stop], labs, TAGS)

    def trained(self, rows=600, inputs=TAGS, **settings):
        driver = Driver(inputs, **settings)
        self.feed(driver, 0, rows)
        return driver

    def rmse(self, output):
        truth = self.truth[self.time.searchsorted(output.time)]
        return np.sqrt(np.mean((output.value - truth) ** 2))


def naming(output, text):
    """Which predictions give a reason that holds this text."""
    return np.array([any(text in reason for reason in reasons) for reasons in output.reasons])


def verdicts(driver):
    return {(record.sampled_at, record.lab.value): record.verdict for record in driver.labs}
