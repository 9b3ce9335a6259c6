"""The gate: how much weight each member gets in each row, and how far off the blend may be.

It is one small network, the same for all members and all plants:

    h = relu(features·A + a[member])        g = relu(h·B + mean(h over the members)·C + b[member])
    weights = softmax(g·w + v[member])      log(sd / scale) = mean(g·u + u₀[member])

`python -m benchmarks.train_gate` trains it on simulated plants, and on nothing else. It adapts to
the plant at hand through its features, which hold each member's track record there.
"""

from functools import cache
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from softsensor.learning.rows import softmax
from softsensor.learning.types import Array

FILE = Path(__file__).with_name("gate.json")


class Gate(NamedTuple):
    """The network's parameters."""

    first: Array  # A [feature, unit]
    first_bias: Array  # a [member, unit]
    second: Array  # B [unit, unit]
    pooled: Array  # C [unit, unit]
    second_bias: Array  # b [member, unit]
    heads: Array  # [w, u] as [unit, 2]
    head_bias: Array  # [v, u₀] as [member, 2]

    def layers(self, *features: Array) -> tuple[Array, Array, Array, Array]:
        """h, g, the weights, and each member's say on the log sd.

        The features [row, member, feature] may come in parts. After the first, a part that is the
        same for all rows or all members has only one of them, and so is multiplied only once.
        """
        ends = accumulate(part.shape[2] for part in features)
        h, *shared = (
            _dot(part, self.first[end - part.shape[2] : end])
            for part, end in zip(features, ends, strict=True)
        )
        for term in (*shared, self.first_bias):
            h += term
        h.clip(0, np.inf, out=h)  # several times quicker than np.maximum
        g = _dot(h, self.second)
        g += (np.einsum("nmu->nu", h) / h.shape[1] @ self.pooled)[:, None]
        g += self.second_bias
        g.clip(0, np.inf, out=g)
        logits, log_sds = (_dot(g, self.heads) + self.head_bias).transpose(2, 0, 1)
        return h, g, softmax(logits), log_sds

    def __call__(self, *features: Array) -> tuple[Array, Array]:
        """The weights [row, member], and each row's sd as a multiple of its scale."""
        _, _, weights, log_sds = self.layers(*features)
        return weights, np.exp((log_sds.sum(axis=1) / log_sds.shape[1]).clip(-3, 5))


@cache
def trained_gate() -> Gate:
    return Gate(*map(np.array, msgspec.json.decode(FILE.read_bytes())))


def _dot(x: Array, matrix: Array) -> Array:
    return (x.reshape(-1, len(matrix)) @ matrix).reshape(*x.shape[:-1], -1)
