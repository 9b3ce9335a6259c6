"""What a lab value looks like beside the earlier ones, whatever any model says."""

import math
import re
from collections import deque
from collections.abc import Iterable
from itertools import islice, pairwise
from statistics import median

import numpy as np

REMEMBERED = 500  # labs that show the plant's range
RECENT = 20  # labs that show how results are rounded, and how much they change
KNOWN = 16  # labs before the range means much
SLIP = 0.28  # of a decade: how near to a power of ten times the estimate a slipped lab is
CHANCE = 1e-3  # a run of equal results that is less likely than this is no coincidence

# In widths of the plant's range, beyond its nearer end:
CODE = 3.0  # equal results this far out stand for "no result"
NEW_LEVEL = 8.0  # a step this large needs a person
BACK = 2.0  # labs within this may be a real step, or have come back from one


class Results:
    """The values of a sensor's newest trusted labs, and tests of a new value against them."""

    def __init__(self, values: Iterable[float]) -> None:
        self._values = deque(values, maxlen=REMEMBERED)

    def __len__(self) -> int:
        return len(self._values)

    def add(self, value: float) -> None:
        self._values.append(value)

    def remove(self, value: float) -> None:
        self._values.remove(value)

    def range(self, trim: float = 0.0) -> tuple[float, float]:
        """The lowest and highest value, after leaving out the share `trim` at each end."""
        values = sorted(self._values) or [0.0]
        return values[int(trim * len(values))], values[-1 - int(trim * len(values))]

    def _recent(self) -> list[float]:
        return list(islice(reversed(self._values), RECENT))

    def resolution(self) -> float:
        """The last decimal place, while the newest labs take only a few values; otherwise 0."""
        return _last_place(values) if 0 < len(values := set(self._recent())) <= 5 else 0.0

    def noise(self) -> float:
        """The usual change from one lab to the next, and at least their last decimal place."""
        changes = [abs(a - b) for a, b in pairwise(self._recent())]
        return max(median(changes), _last_place(self._recent())) if changes else 0.0

    def beyond(self, value: float) -> float:
        """How far outside the range it is, in widths of that range."""
        low, high = self.range()
        width = max(high - low, 5 * self.resolution(), 1e-100)
        return max(low - value, value - high, 0) / width

    def is_ordinary(self, value: float) -> bool:
        low, high = self.range(0.05)
        return low <= value <= high

    def is_unheard_of(self, value: float, estimate: float) -> bool:
        """Far outside the range, in a way that the estimate did not foresee."""
        if self._wrong_sign(value):
            return True
        if len(self) < 2 * KNOWN:
            return False
        (low, high), (usual_low, usual_high) = self.range(), self.range(0.05)
        usual = max(usual_high - usual_low, 5 * self.resolution())
        # Where results span decades, a high one is far out only if it is so in the logarithm too.
        stretch = (
            math.sqrt(usual_high / usual_low) if usual_low > 0 else math.inf if low >= 0 else 0
        )
        outside = low - value > usual / 2 or (value - high > usual / 2 and value > stretch * high)
        foreseen = estimate < usual_low if value < low else estimate > usual_high
        return outside and not (foreseen or abs(value - estimate) < 1.5 * usual)

    def _wrong_sign(self, value: float) -> bool:
        low, high = self.range()
        return len(self) >= 3 and low > 0 and value < -max(high - low, low) / 10

    def is_new_level(self, value: float, *, already: bool) -> bool:
        """A step of many times the range. A change to a much larger unit shrinks it to nothing."""
        if len(self) < KNOWN:
            return already
        shrunk = 0 < 30 * value < self.range()[0] and 300 * value < median(self._values)
        return shrunk or self.beyond(value) > (BACK if already else NEW_LEVEL)

    def is_code(self, value: float, *, repeated: bool) -> bool:
        """Whether it stands for "no result", as 9999 and −200 often do."""
        others = Results(each for each in self._values if each != value)
        nines = abs(value) >= 999 and re.fullmatch(r"-?9+(\.9+)?", f"{value:.12g}")
        far = len(others) >= 3 and (others.beyond(value) > CODE or others._wrong_sign(value))
        return bool((nines and others.beyond(value) > 0) or (repeated and far))

    def is_stuck(self, value: float, repeats: int) -> bool:
        """Whether it has come so often in a row that the laboratory must be repeating it."""
        low, high = self.range()
        # Results pile up at a detection limit, or at 0 or 100%.
        piled = not low < value < high
        tie = _last_place(self._recent()) / (2.5 * self.noise() or 1e-100)  # the chance of one
        return repeats > 0 and not piled and tie < 0.2 and tie**repeats < CHANCE


def slipped(value: float, expected: float) -> bool:
    """Whether it would fit with its decimal point moved."""
    ratio = value / expected if expected else 0
    places = math.log10(ratio) if 0 < ratio < math.inf else 0
    return round(places) != 0 and abs(places - round(places)) < SLIP


def early_outliers(values: list[float], far: float) -> list[int]:
    """The indices of those first labs that lie `far` spreads from their median.

    The last lab is never among them, since the next may yet confirm it. Nor are neighbours that may
    be a real step, unless they look like a code or a slipped decimal point.
    """
    # A code that comes a few times counts once, or it would hide in the spread that it makes.
    counted = [v for n, v in enumerate(values) if values.index(v) == n or values.count(v) > 3]
    middle = median(counted or [0])
    deviations = [abs(value - middle) for value in counted or [0]]
    spread = max(1.48 * median(deviations), float(np.quantile(deviations, 0.7)))
    out = [False, *(abs(value - middle) > far * spread > 0 for value in values)]
    return [
        place
        for place, value in enumerate(values[:-1])
        if out[place + 1]
        and (
            slipped(value, middle) or values.count(value) > 1 or not (out[place] or out[place + 2])
        )
    ]


def _last_place(values: Iterable[float]) -> float:
    decimals = (len(f"{value:.9f}".rstrip("0").partition(".")[2]) for value in values)
    return float(10.0 ** -max(decimals, default=0))
