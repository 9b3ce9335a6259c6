"""Operations down the columns of [row, column] arrays, where NaN is an absent value."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from softsensor.learning.types import Array, Mask


def latest_row(mask: Mask) -> NDArray[np.intp]:
    """For each cell, the newest row so far in which the mask is set; 0 before the first."""
    return np.maximum.accumulate(mask * np.arange(len(mask))[:, None])


def hold(values: Array) -> Array:
    """Each absent value replaced by the one before it."""
    return np.take_along_axis(values, latest_row(~np.isnan(values)), axis=0)


def quantiles(values: Array, *levels: float) -> Array:
    """[level, column], to the nearest present value; many times quicker than np.nanquantile."""
    top = np.maximum((~np.isnan(values)).sum(axis=0) - 1, 0)
    rank = np.rint(np.outer(levels, top)).astype(np.intp)
    return np.take_along_axis(np.sort(values, axis=0), rank, axis=0)


def align(values: Array, have: Sequence[str], want: Sequence[str], fill: Array | float) -> Array:
    """The last axis reordered by name, with `fill` for the names that it lacks."""
    place = {name: index for index, name in enumerate(have)}
    found = [index for index, name in enumerate(want) if name in place]
    aligned = np.full((*values.shape[:-1], len(want)), fill)
    aligned[..., found] = values[..., [place[want[index]] for index in found]]
    return aligned
