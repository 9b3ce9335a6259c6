"""Fits the gate's network to recorded rows, by Adam with hand-derived gradients.

The loss has two parts. One is the mean over the plants of log(squared error), which is what the
benchmark's ratio measures; a plant on which the blend does no better than the last lab counts for
more. The other is the likelihood of each error under the stated sd, by Student's t.
"""

from typing import NamedTuple

import numpy as np

from softsensor.learning.gate import Gate
from softsensor.learning.opinions import MEMBERS
from softsensor.learning.track_record import PRIOR
from softsensor.learning.types import Array, Indices, Single

UNITS = 24
LAST = 1.0  # how much more a plant counts on which the last lab does as well
BATCH, RATE, DECAY = 2048, 4e-3, 0.2
STEEPEST = 3.0  # a batch's gradient is cut to this length, so that no one row rules
FREEDOM = 5.0  # of Student's t
SPREAD = 0.5  # how much the likelihood counts beside the squared error


class Recorded(NamedTuple):
    """Rows of many plants."""

    features: Single  # [row, member, feature]
    misses: Single  # [row, member]: each member's estimate less the lab value, over the scale
    scale: Single  # over the plant's own root mean square error
    plant: Indices


def loss_and_slopes(gate: Gate, rows: Recorded, weight: Array) -> tuple[float, Gate]:
    """The mean loss of these rows, of which each squared error has the given weight."""
    h, g, weights, log_sds = gate.layers(rows.features)
    error, log_sd = np.sum(weights * rows.misses, axis=1), log_sds.mean(axis=1)
    squared = (error * rows.scale) ** 2
    z2 = error**2 * np.exp(-2 * log_sd) / FREEDOM
    loss = np.mean(weight * squared + SPREAD * (log_sd + (FREEDOM + 1) / 2 * np.log1p(z2)))

    by_error = 2 * weight * error * rows.scale**2
    by_logits = by_error[:, None] * weights * (rows.misses - error[:, None])
    # The sd is fitted to the error, and not the error to the sd.
    by_log_sd = SPREAD * (1 - (FREEDOM + 1) * z2 / (1 + z2)) / len(MEMBERS)
    by_heads = np.stack(np.broadcast_arrays(by_logits, by_log_sd[:, None]), 2).astype(h.dtype)
    by_heads /= len(error)
    by_g = (_flat(by_heads) @ gate.heads.T).reshape(g.shape) * (g > 0)
    by_h = (_flat(by_g) @ gate.second.T).reshape(h.shape)
    by_h = (by_h + (by_g.mean(axis=1) @ gate.pooled.T)[:, None]) * (h > 0)
    return float(loss), Gate(
        _flat(rows.features).T @ _flat(by_h),
        by_h.sum(axis=0),
        _flat(h).T @ _flat(by_g),
        h.mean(axis=1).T @ by_g.sum(axis=1),
        by_g.sum(axis=0),
        _flat(g).T @ _flat(by_heads),
        by_heads.sum(axis=0),
    )


def untrained(features: int, rng: np.random.Generator) -> Gate:
    def random(*shape: int) -> Array:
        return rng.normal(size=shape) / np.sqrt(2 * shape[0])

    members = len(MEMBERS)
    return Gate(
        *(random(features, UNITS), random(members, UNITS)),
        *(random(UNITS, UNITS), random(UNITS, UNITS), random(members, UNITS)),
        *(0.1 * random(UNITS, 2), np.column_stack([np.log(PRIOR), np.zeros(members)])),
    )


def fit(rows: Recorded, steps: int, seed: int = 0) -> Gate:
    rng = np.random.default_rng(seed)
    gate = Gate(*(part.astype(np.float32) for part in untrained(rows.features.shape[2], rng)))
    means, squares, average = ([0 * part for part in gate] for _ in range(3))
    for step in range(steps):
        if step % (steps // 4) == 0:
            weight = _plant_weights(gate, rows)
        chosen = rng.integers(len(rows.plant), size=BATCH)
        batch = Recorded(*(column[chosen] for column in rows))
        _, slopes = loss_and_slopes(gate, batch, weight[batch.plant])
        size = np.sqrt(sum(np.sum(slope**2) for slope in slopes))
        slopes = Gate(*(slope * min(STEEPEST / size, 1) for slope in slopes))
        rate = RATE * min((step + 1) / 100, 1)
        for part, slope, mean, square, kept in zip(
            gate, slopes, means, squares, average, strict=True
        ):
            mean += 0.1 * (slope - mean)
            square += max(0.005, 1 / (step + 1)) * (slope**2 - square)
            part -= rate * (
                mean / (np.sqrt(square) + 1e-8) + DECAY * part * (part is not gate.head_bias)
            )
            kept += (part - kept) / max(step - steps // 2, 1)  # the mean over the second half
    return Gate(*average)


def _plant_weights(gate: Gate, rows: Recorded) -> Array:
    """∂ log(error) = ∂ error / error, and more where the last lab is as good."""
    weights = np.concatenate([gate(part)[0] for part in np.array_split(rows.features, 64)])
    errors = np.sum(weights * rows.misses, axis=1), rows.misses[:, MEMBERS.index("last lab")]
    counts = np.bincount(rows.plant)
    ours, last = (np.bincount(rows.plant, (e * rows.scale) ** 2) / counts for e in errors)
    return (1 + LAST * np.clip((ours / last - 0.8) / 0.2, 0, 1)) / ours * counts.mean() / counts


def _flat(x: Array) -> Array:
    return x.reshape(-1, x.shape[-1])
