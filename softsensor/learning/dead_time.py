"""Dead times that are longer than the filters reach: finding them, and looking that far back.

A sample keeps its inputs' distant past only coarsely. But what lay twelve intervals before one lab
lay just before another, which keeps it finely. So a delayed input is read from that earlier lab.

The search correlates changes of the lab value with changes of each input at every lag. What the
inputs explain at short lags is taken out first, or a daily cycle would echo at every long one.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from softsensor.learning.timescale import narrow
from softsensor.learning.types import LADDER, Array, Example

LAGS = np.arange(0, 32, 0.25)  # in lab intervals
SHORT = 3.5  # lab intervals within which the filters see well enough
FOUND = 4.6  # standard errors of correlation that show a dead time
KEPT = 3.6  # the same, for one that has been found before
SHARED = 1.6  # the same, above chance, for one that another input is known to have
ENDED = 6.0  # log-likelihood by which the newest labs deny a dead time that older ones show
FEWEST, SEARCHED = 24, 300  # labs: the newest are searched
LEAD = 0.5  # lab intervals by which the delay is cut, so that the filters see its onset


@dataclass
class DeadTimes:
    """Each input's dead time, and the newest labs' record of the inputs that have one."""

    delays: Array  # [input], in seconds
    time: Array  # [lab], rising
    bands: Array  # [lab, band on the LADDER, delayed input]

    @classmethod
    def of(cls, delays: Array, examples: list[Example]) -> Self:
        ordered = sorted(examples, key=lambda example: example.time)
        bands = np.array([example.bands[:, delays > 0] for example in ordered])
        return cls(delays, np.array([example.time for example in ordered]), bands)

    def add(self, example: Example) -> None:
        """Also forgets the labs that no later one will look back to."""
        start = self.time.searchsorted(example.time - 2 * self.delays.max())
        place = self.time.searchsorted(example.time)
        self.time = np.insert(self.time, place, example.time)[start:]
        self.bands = np.insert(self.bands, place, example.bands[:, self.delays > 0], 0)[start:]

    def read(self, time: Array, bands: Array, ages: Array) -> Array:
        """[lab, band, input] for labs with these bands on the LADDER, each input at its delay."""
        x, delayed = narrow(bands, ages), np.flatnonzero(self.delays)
        for delay in set(self.delays[delayed].tolist()):
            inputs, columns = self.delays == delay, self.delays[delayed] == delay
            source = self.time.searchsorted(time - delay).clip(max=len(self.time) - 1)
            shift = self.time[source] - (time - delay)
            nearer = (shift >= 0) & (shift < delay)  # or else the lab's own record is the best
            kept = np.where(
                nearer[:, None, None], self.bands[source][..., columns], bands[..., inputs]
            )
            x[..., inputs] = narrow(kept, ages, np.where(nearer, shift, delay))
        return x


def search(examples: list[Example], interval: float, known: Array) -> Array:
    """Each input's dead time in seconds, or 0. A `known` one stays while it is about right."""
    ordered = sorted(examples, key=lambda example: example.time)[-SEARCHED:]
    if np.isfinite(ordered[-1].batch_start):  # nothing reaches into the batch before
        return 0 * known
    time, y = np.array([(example.time, example.value) for example in ordered]).T
    then = time - interval * LAGS[:, None]
    source = time.searchsorted(then)
    # Behind the present, a mean is less noisy than a single reading.
    ages = np.maximum(time[source] - then, (LAGS[:, None] > 0) * interval / 8)
    band = LADDER.searchsorted(ages).clip(max=len(LADDER) - 1)
    lagged = np.array([example.bands for example in ordered])[source, band]
    lagged[then < time[0] - interval] = np.nan
    found = find(y, lagged, known / interval)
    return np.where(found == known / interval, known, found * interval)


def find(y: Array, lagged: Array, known: Array) -> Array:
    """Dead times in lab intervals, given the labs and the inputs [lag, lab, input] at LAGS."""
    delays, long = 0 * known, (LAGS >= SHORT)[:, None]
    if len(y) < FEWEST:
        return delays
    dy = _tamed((y[2:] - y[:-2])[None, :, None])[0, :, 0]
    dx = _tamed(lagged[:, 2:] - lagged[:, :-2])
    rest = _unexplained(dy, dx, lagged[0])
    scores = np.vstack(
        [_significance(dy[:, None], dx[LAGS < SHORT]), _significance(rest, dx[LAGS >= SHORT])]
    )
    # An input that also acts at once keeps its place.
    free = (scores * long).max(axis=0) > 1.2 * (scores * ~long).max(axis=0)
    bar = np.where((known > 0) & (np.abs(LAGS[:, None] - LEAD - known) < 1), KEPT, FOUND)
    chance = np.sqrt(2 * np.log(len(known)))  # the best score among so many useless inputs
    while (candidates := scores * (long & free & (scores > bar))).any():
        lag, best = np.unravel_index(candidates.argmax(), scores.shape)
        if since := _ended(rest[:, best], dx[lag, :, best]):
            return find(y[since:], lagged[:, since:], 0 * known)
        there = scores[np.abs(LAGS - LAGS[lag]) <= 0.5].max(axis=0)
        sharing = free & (there > np.maximum(chance + SHARED, 0.8 * scores.max(axis=0)))
        sharing[best] = True
        delay = LAGS[lag] - LEAD
        delays[sharing] = known[best] if abs(known[best] - delay) <= 0.5 else delay
        free &= ~sharing
    return delays


def _unexplained(dy: Array, dx: Array, present: Array) -> Array:
    """[lab, input]: `dy` without all inputs' lines at short lags, and without this one's curve."""
    short = np.hstack(list(dx[np.isin(LAGS, [0, 0.5, 1, 2, 3])]))
    gram = short @ short.T
    rest = dy - gram @ np.linalg.solve(gram + short.shape[1] * np.eye(len(dy)), dy)  # by ridge
    place = np.nan_to_num((present[:, None] > present).mean(axis=1))  # by rank, from 0 to 1
    curves = np.cos(np.pi * place.T[..., None] * np.arange(1, min(len(dy) // 12, 8) + 1))
    basis = curves[:, 2:] - curves[:, :-2]  # [input, lab, curve]
    rests = rest[:, None] - (basis @ (np.linalg.pinv(basis) @ rest[:, None]))[..., 0].T
    scaled: Array = rests / (rests.std(axis=0) + 1e-9)
    return scaled


def _significance(dy: Array, dx: Array) -> Array:
    """[lag, input]: the correlation of `dy` [lab, input] with `dx`, in standard errors."""
    products, count = dy * dx, len(dy)
    # Neighbouring changes are alike, so by Bartlett: var(Σ a·b) = n·(1 + 2·Σ ρ_a(k)·ρ_b(k))
    alike = sum(
        np.sum(dy[k:] * dy[:-k], axis=0) * np.sum(dx[0, k:] * dx[0, :-k], axis=0)
        for k in range(1, 8)
    )
    variance = count * np.maximum(1 + 2 * alike / count**2, 1)
    lumpy = _sum_of_squares(products) / 2.5  # a few steps that coincide prove nothing
    significance: Array = np.abs(products.sum(axis=1)) / np.sqrt(np.maximum(variance, lumpy))
    return significance


def _ended(dy: Array, dx: Array) -> int:
    """The lab from which `dy` no longer follows `dx`, or 0."""
    expected = dx * np.mean((dx * dy)[: 2 * len(dy) // 3])
    against = np.cumsum((((dy - expected) ** 2 - dy**2) / 2)[::-1])[::-1]
    return int(against.argmax()) if against.max() > ENDED else 0


def _tamed(changes: Array) -> Array:
    """[lag, lab, input] with a variance of 1 over the labs, no outliers and nothing missing."""
    changes = np.where(np.isfinite(changes), changes, 0)
    tamed: Array = changes / (np.abs(changes).mean(axis=(0, 1), dtype=float) + 1e-300)
    tamed.clip(-2.5, 2.5, out=tamed)
    tamed -= tamed.mean(axis=1, keepdims=True)
    tamed /= np.sqrt(_sum_of_squares(tamed) / tamed.shape[1])[:, None] + 1e-9
    return tamed


def _sum_of_squares(x: Array) -> Array:
    """[lag, input], over the labs."""
    total: Array = np.einsum("lni,lni->li", x, x)
    return total
