"""Operations in which a row's result does not depend on how many rows follow it.

BLAS picks its order of summation by the shape of the whole product. In single precision that shows
in the sixth digit, so cutting a replay short would change its last estimates.
"""

from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

Floats = TypeVar("Floats", bound=NDArray[np.floating[Any]])
TILE = 16


def softmax(logs: NDArray[np.float64]) -> NDArray[np.float64]:
    """Weights in proportion to exp(logs), which sum to 1 in each row and are never quite 0."""
    weights: NDArray[np.float64] = np.exp(np.maximum(logs - logs.max(axis=1, keepdims=True), -50))
    weights /= weights.sum(axis=1, keepdims=True)
    return weights


def product(rows: Floats, matrix: NDArray[np.floating[Any]]) -> Floats:
    """rows @ matrix, computed TILE rows at a time. Either may be a stack of matrices."""
    if rows.dtype == float:  # its rounding is too fine to show
        return cast(Floats, rows @ matrix)
    *stack, count, width = rows.shape
    tiles: NDArray[np.floating[Any]] = rows
    if count % TILE:
        tiles = np.zeros((*stack, count + -count % TILE, width), rows.dtype)
        tiles[..., :count, :] = rows
    result = tiles.reshape(*stack, -1, TILE, width) @ matrix[..., None, :, :]
    return cast(Floats, result.reshape(*result.shape[:-3], -1, result.shape[-1])[..., :count, :])
