"""What the tags say about each other: which one disagrees, and whether the plant has stopped.

The tags of a running plant are taken as jointly Gaussian, with a memory of weeks. Each is predicted
from the others, and those that the others have predicted well can be checked. One is named if it
alone explains a lasting, large disagreement, and is left out until it agrees again. What is learnt
of a reading is limited to a little beyond its prediction, so a slow drift does not become normal.

A plant has stopped when some tags that always stand well above zero have collapsed, and many others
are far from their usual values. A configured `running` condition takes the place of that rule,
except while one of its tags is out for maintenance.
"""

from collections.abc import Callable

import numpy as np

from softsensor.config.sensors import Sensor
from softsensor.engine.inputs.health import REFUSED, Scan
from softsensor.engine.rows import DISAGREES, FROZEN, MAINTENANCE, OK, SPIKE, latest_row, quantiles
from softsensor.learning.types import Array, Arrays, Mask
from softsensor.store.samples import align

MEMORY = 60 * 86400.0  # seconds, and at least the next number of windows
WINDOWS = 40
ACCEPTED = 30 * 86400.0  # seconds after which a disagreement is the new normal

# In the tag's own standard deviations:
PREDICTABLE = 0.75  # the others must have predicted it this closely
NAMED, CLEARED = 3.0, 1.5  # its distance from their prediction
UNUSUAL = 4.0  # a value this far from its mean
STEADY = 4.0  # a tag whose mean is this far from zero can collapse

# In usual errors of its prediction:
SURE = 5.0  # a tag that is named must also be this far off
LEARNT = 2.5  # beyond this a reading teaches no more

LASTING = 12  # rows


def looks_stopped(x: Array, mean: Array, sd: Array) -> Mask:
    """[row], from readings [row, tag]."""
    moves = sd > 0
    collapsed = ((np.abs(x) < 0.15 * np.abs(mean)) & moves & (np.abs(mean) > STEADY * sd)).sum(1)
    off, tags = ((np.abs(x - mean) > UNUSUAL * sd) & moves).sum(axis=1), max(moves.sum(), 1)
    stopped: Mask = (off >= 2) & (collapsed >= 0.1 * tags) & (off + collapsed >= 0.65 * tags)
    return stopped


def usual_values(x: Array) -> tuple[Array, Array]:
    """Each tag's median and spread, which a shutdown among the rows hardly moves."""
    (median,) = quantiles(x, 0.5)
    return median, 1.48 * quantiles(np.abs(x - median), 0.5)[0]


class Crosscheck:
    """Learns from each full window of rows, and judges the rows that follow."""

    def __init__(self, config: Sensor) -> None:
        self._tags, count = config.tags, len(config.tags)
        self._numeric = ~np.isin(self._tags, list(config.text_tags))
        self._movable = np.isin(
            self._tags, list(config.control.manipulated) if config.control else []
        )
        self._running_tags = np.isin(self._tags, config.running.tags if config.running else [])
        # Per tag: the windows seen, its mean, its prediction's squared error, the rows for which
        # it has been suspect, and the seconds for which it has been named (at least 1 if it is).
        self._windows, self._mean, self._error, self._run, self._named_for = np.zeros((5, count))
        self._covariance = np.zeros((count, count))
        self._present = self._numeric.copy()  # in most of the last window
        self._unsaved = False
        self._prepare()

    @property
    def _named(self) -> Mask:
        return self._named_for > 0

    def _prepare(self) -> None:
        self._sd = np.sqrt(self._covariance.diagonal())
        used = self._present & (self._sd > 1e-9 * np.abs(self._mean))
        self._scale = used / np.where(used, self._sd, 1)
        correlation = self._covariance * np.outer(self._scale, self._scale)
        self._precision = np.linalg.inv(correlation + np.diag(np.where(used, 0.01, 1)))
        self._regression = self._precision / self._precision.diagonal()
        self._far = np.maximum(NAMED, SURE * np.sqrt(self._error))
        self._checked = (
            used & (self._windows >= 2) & (self._error < PREDICTABLE**2) & ~self._movable
        )

    def _residuals(self, x: Array) -> tuple[Array, Array, Array]:
        """[row, tag]: standardised readings, their distances from what the others predict, and
        the precision of that prediction. The last two are 0 where a tag cannot be judged.
        """
        z = np.where(self._scale > 0, (x - self._mean) * self._scale, 0)
        gone, full = np.isnan(z), self._precision
        z[gone] = 0
        pull, precision = z @ full, np.tile(full.diagonal(), (len(z), 1))
        for pattern in {row.tobytes(): row for row in gone[gone.any(axis=1)]}.values():
            rows = (gone == pattern).all(axis=1)
            # Without the tags m, the precision is P − P[:, m]·P[m, m]⁻¹·P[m, :]
            through = np.linalg.solve(full[np.ix_(pattern, pattern)], full[pattern])
            pull[rows] -= pull[rows][:, pattern] @ through
            precision[rows] -= np.sum(full[pattern] * through, axis=0)
        precision *= (precision > full.diagonal() / 3) & (self._scale > 0)
        return z, pull / np.where(precision > 0, precision, np.inf), precision

    def learn(self, x: Array, seconds: float) -> None:
        """From a window's healthy readings of the running plant."""
        if len(x) and not self._sd.any():  # no shutdown could be told yet, so look for one here
            x = x[~looks_stopped(x, *usual_values(x))]
        if len(x) < 64:
            return
        self._named_for += seconds * self._named
        self.learn_anew(self._named_for > ACCEPTED)
        known, (_, r, precision) = ~np.isnan(x), self._residuals(x)
        seen = known.mean(axis=0) > 0.5
        judged, named = (precision > 0).sum(axis=0), self._named
        rate = np.maximum(1 / (self._windows + 1), min(seconds / MEMORY, 1 / WINDOWS)) * seen
        limit = np.where(named, 0, LEARNT * np.sqrt(self._error) + 0.1)
        # One tag's fault shows in its neighbours' residuals too, so only the worst is drawn in.
        worst = np.arange(len(seen)) == np.argmax(r**2 * precision, axis=1)[:, None]
        excess = (r - r.clip(-limit, limit)) * (worst & self._checked)
        x = x - excess * self._sd
        errors = np.sum(self._residuals(x)[1].clip(-4, 4) ** 2, axis=0) / np.maximum(judged, 1)
        share = np.where(self._windows == 1, 1, 2 * rate) * (seen & (judged > 0) & ~named)
        self._error += np.minimum(share, 1) * (errors - self._error)
        moves = np.where(known, x - self._mean, 0)
        shift = moves.sum(axis=0) / np.maximum(known.sum(axis=0), 1)
        moves = np.where(known, moves - shift, 0) * np.sqrt(rate)
        kept, jump = np.sqrt(1 - rate), shift * np.sqrt(rate * (1 - rate))
        self._covariance = self._covariance * np.outer(kept, kept) + np.outer(jump, jump)
        self._covariance += moves.T @ moves / len(x)
        self._mean, self._windows = self._mean + rate * shift, self._windows + seen
        self._present, self._unsaved = seen & self._numeric, True
        self._prepare()

    def learn_anew(self, tags: Mask | slice = slice(None)) -> None:
        """Their usual values stay until the next window, so a shutdown is still recognised."""
        self._windows[tags] = self._named_for[tags] = self._run[tags] = self._checked[tags] = 0

    def check(self, scan: Scan, running: Array | None) -> tuple[Scan, Array | None]:
        """The scan without any tag that disagrees, and whether the plant runs; None if it does."""
        if scan.codes is None and running is None and not (self._named_for + self._run).any():
            z = (scan.clean - self._mean) * self._scale
            if np.abs(z).max() < UNUSUAL and np.abs(z @ self._regression).max() < NAMED:
                return scan, None
        stopped = looks_stopped(scan.raw, self._mean, self._sd * self._numeric)
        if running is None and stopped.any():
            running = np.where(stopped, 0.0, 1.0)
        elif running is not None and scan.codes is not None:
            serviced = (scan.codes[:, self._running_tags] == MAINTENANCE).any(axis=1)
            running = np.where(serviced, ~stopped, running)
        up = np.ones(len(stopped), bool) if running is None else running == 1
        named = self._name(scan.clean, up)
        # A tag that says the plant is down, while the others are as usual, has more likely failed.
        if running is not None and self._running_tags.any() and self._windows.any():
            off = np.abs(scan.raw - self._mean) * self._scale > UNUSUAL
            alone = (running == 0) & ~off[:, ~self._running_tags].any(axis=1)
            named |= alone[:, None] & self._running_tags & off
        return _without(scan, named), running

    def _name(self, x: Array, up: Mask) -> Mask:
        z, r, precision = self._residuals(x)
        evidence = r**2 * precision  # what leaving each tag out takes from the whole misfit
        rest = np.sum(z * r * precision, axis=1, keepdims=True) - evidence
        suspect = self._checked & (np.abs(r) > self._far) & (np.abs(z) > np.abs(z - r))
        suspect &= (evidence == evidence.max(axis=1, keepdims=True)) & (np.abs(z - r) < UNUSUAL)
        suspect &= up[:, None] & (rest < evidence / 2)
        rows = np.arange(1, len(x) + 1)[:, None]
        fits = up[:, None] & (precision > 0) & (np.abs(r) < CLEARED)
        # Row 0 stands for the state before these rows.
        broken = latest_row(np.vstack([suspect[:1] | True, ~suspect]))[1:]
        run = rows - broken + self._run * (broken == 0)
        started, ended = (latest_row(np.vstack([m[:1], m]))[1:] for m in (run >= LASTING, fits))
        named: Mask = np.where(started == ended, self._named, started > ended)
        self._run = run[-1].astype(float)
        self._named_for = np.maximum(self._named_for, 1) * named[-1]
        return named & up[:, None]

    def as_before(self, scan: Scan) -> Scan:
        """For a time without readings: a tag that disagreed still does."""
        return _without(scan, self._named[None])

    def state(self, *, whole: bool) -> Arrays:
        """Unless `whole`, the covariance is given only when it has changed."""
        rows = [self._windows, self._mean, self._error, self._run, self._named_for, self._present]
        arrays: Arrays = {"crosscheck": np.array(rows)}
        if whole or self._unsaved:
            arrays["covariance"], self._unsaved = self._covariance, False
        return arrays

    def restore(self, state: Arrays, rename: Callable[[str], str]) -> None:
        tags = [rename(tag) for tag in state["tags"].tolist()]

        def part(values: Array) -> Array:
            return align(values.astype(float), tags, self._tags, 0.0)

        if "crosscheck" in state:
            rows = part(state["crosscheck"].astype(float))
            self._windows, self._mean, self._error, self._run, self._named_for = rows[:5]
            self._present = rows[5] > 0
        if "covariance" in state:
            self._covariance = part(part(state["covariance"].astype(float)).T)
            self._prepare()


def _without(scan: Scan, named: Mask) -> Scan:
    if not named.any():
        return scan
    codes = np.zeros(named.shape, np.int8) if scan.codes is None else scan.codes
    codes = np.where(named & np.isin(codes, (OK, SPIKE, FROZEN)), DISAGREES, codes).astype(np.int8)
    return scan._replace(clean=np.where(named, REFUSED, scan.clean), codes=codes)
