"""A matrix product in which a row's result does not depend on how many rows follow it.

BLAS picks its order of summation by the shape of the whole product. In single precision that shows
in the sixth digit, so cutting a replay short would change its last estimates.
"""

from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

Rows = TypeVar("Rows", bound=NDArray[np.floating[Any]])
TILE = 16


def product(rows: Rows, matrix: NDArray[np.floating[Any]]) -> Rows:
    """rows @ matrix, as a stack of products of one shape."""
    if rows.dtype == float:  # its rounding is too fine to show
        return cast(Rows, rows @ matrix)
    count, width = rows.shape
    padding = np.zeros((-count % TILE, width), rows.dtype)
    tiles = (np.concatenate([rows, padding]) if len(padding) else rows).reshape(-1, TILE, width)
    return cast(Rows, (tiles @ matrix).reshape(-1, matrix.shape[1])[:count])
