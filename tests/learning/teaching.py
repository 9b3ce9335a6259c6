"""Examples with known truth, and the loop in which the engine would teach them to a model."""

from dataclasses import replace

import numpy as np

from softsensor.learning import LADDER, MEMO, Example, Job, Model, Spec, fit, retrain_due

PERIOD, INTERVAL = 60.0, 600.0
NO_MEMO = np.full(MEMO, np.nan)


def spec_of(inputs, **knowledge):
    return Spec(tuple(f"tag{index}" for index in range(inputs)), **knowledge)


def example(lab_index, x, value, **details):
    """A lab from a plant that has been steady at x."""
    bands = np.tile(np.asarray(x, float), (len(LADDER), 1))
    return Example(lab_index, lab_index * INTERVAL, float(value), bands, PERIOD, NO_MEMO, **details)


def examples_of(x, y, first=1):
    return [example(first + index, *lab) for index, lab in enumerate(zip(x, y, strict=True))]


def linear(count, gains=(2.0, -1.0, 0.0), noise=0.1, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(count, len(gains)))
    return x, 20 + x @ gains + noise * rng.normal(size=count)


def trained(x, y, **knowledge):
    spec = spec_of(x.shape[1], **knowledge)
    return Model(spec, fit(Job(spec, None, examples_of(x, y))))


def forecast(model, x, lab_index=1000.0):
    """For rows of steady inputs."""
    x = np.atleast_2d(np.asarray(x, float))
    bands = np.repeat(x[:, None], len(model.ages), axis=1)
    return model.predict(np.full(len(x), lab_index * INTERVAL), bands)


class Student:
    """Forecasts each lab, learns it, and retrains when that is due or the plant has changed."""

    def __init__(self, spec):
        self.spec, self.model, self.snapshot = spec, Model(spec, None), None
        self.examples, self.forecasts, self.changes = {}, [], []

    def study(self, examples):
        for lab in examples:
            bands = self.model.read(lab)
            before = self.model.predict(np.array([lab.time]), bands, np.array([lab.batch_start]))
            self.forecasts.append((before.value[0], before.low[0], before.high[0]))
            self.examples[lab.lab_index] = replace(lab, memo=before.memo[0])
            self.model.learn(self.examples[lab.lab_index])
            if self.model.changed:
                self.changes.append(lab.lab_index)
            if self.model.changed or retrain_due(len(self.examples), len(self.later())):
                self.retrain()
        return self

    def later(self):
        through = self.snapshot.through if self.snapshot else 0
        return [lab for lab_index, lab in self.examples.items() if lab_index > through]

    def retrain(self):
        kept = (
            [self.examples[lab_index] for lab_index in self.snapshot.retained]
            if self.snapshot
            else []
        )
        self.snapshot = fit(Job(self.spec, self.snapshot, kept + self.later(), self.model.changed))
        self.model = Model(self.spec, self.snapshot)
