"""Local against global learning on y = cos(6ψ²), after Murray-Smith and Johansen.

    python -m benchmarks.local_learning

Local learning is the daemon's own network, with fixed fields, no shrinkage and no forgetting.
Global learning is one least-squares fit of all the local models, under the same fields.
"""

from dataclasses import dataclass
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

from softsensor.learning.local_network import LocalNetwork
from softsensor.learning.types import Array

PLOT = Path(__file__).parents[1] / "docs/images/local-learning.png"
PSI = np.linspace(0, 1, 101)
TRUTH = np.cos(6 * PSI**2)
NOISE = 0.4 * np.exp(-4.6 * np.abs(PSI - 0.5))
MODELS, OVERLAP = 7, 1.0  # an overlap of 1 is a width equal to the distance between centres


@dataclass
class Method:
    """Both ways of learning are linear in y, so two matrices describe each completely."""

    parameters: Array  # [model, intercept or slope, sample]: θ = parameters · y
    smoother: Array  # S, in ŷ = S·y
    condition: float  # of the matrix to invert; for local learning, the worst model's

    @property
    def freedom(self) -> float:
        return float(np.trace(self.smoother @ self.smoother))

    @property
    def error(self) -> float:
        """The expected squared distance from the true function: bias² + variance."""
        return float(np.mean((self.smoother @ TRUTH - TRUTH) ** 2 + self.smoother**2 @ NOISE**2))


def methods(models: int, overlap: float) -> dict[str, Method]:
    centres, width = np.linspace(0, 1, models), overlap / (models - 1)
    psi = PSI[:, None]
    networks = [
        LocalNetwork.fit(
            psi, psi, y, centres=centres[:, None], width=width, shrinkage=0, forgetting=1
        )
        for y in np.eye(len(PSI))
    ]
    rho = networks[0].validity(psi)
    # Φᵢ = [1, (ψ − cᵢ)/σ]: the paper's deviation inputs.
    local = np.stack([np.ones_like(rho), (psi - centres) / width], axis=2)
    design = (rho[..., None] * local).reshape(len(PSI), -1)
    inverse = np.linalg.pinv(design, rtol=1e-5 / np.linalg.norm(design, 2))
    level, slope = inverse[0::2], inverse[1::2] / width
    return {
        "global": Method(
            np.stack([level - centres[:, None] * slope, slope], axis=1),
            design @ inverse,
            float(np.linalg.cond(design) ** 2),
        ),
        "local": Method(
            np.stack([network.coefficients for network in networks], axis=2),
            np.column_stack([network.predict(psi, psi) for network in networks]),
            np.linalg.cond(np.einsum("nm,nmi,nmj->mij", rho, local, local)).max(),
        ),
    }


def draw_fit(axes: plt.Axes, overlap: float, name: str, method: Method) -> None:
    y = TRUTH + NOISE * np.random.default_rng(0).normal(size=len(PSI))
    axes.plot(PSI, y, ".", color="0.7", markersize=3)
    axes.plot(PSI, TRUTH, "k:", PSI, method.smoother @ y, "C0" if name == "global" else "C1")
    for centre, (level, slope) in zip(
        np.linspace(0, 1, MODELS), method.parameters @ y, strict=True
    ):
        near = centre + np.array([-0.4, 0.4]) / MODELS
        axes.plot(near, level + slope * near, "C2")
    axes.set(title=f"{name}, overlap {overlap}", xlabel="ψ")
    axes.set_yscale("symlog", linthresh=1.5, linscale=5)
    axes.set_yticks(ticks := [-1000, -10, -1, 0, 1, 10, 1000], map(str, ticks))


def main() -> None:
    sweeps = {
        "overlap": {overlap: methods(MODELS, overlap) for overlap in (0.1, 0.25, 0.5, 1, 1.5, 2)},
        "models": {models: methods(models, OVERLAP) for models in (3, 5, 7, 10, 15, 20, 25)},
    }
    measures = {"error": "error", "condition": "condition number", "freedom": "degrees of freedom"}
    figure = plt.figure(figsize=(12, 8), layout="constrained")
    above, below = figure.subfigures(2, height_ratios=[1, 2])
    fits = [(overlap, *fit) for overlap in (0.5, 1) for fit in sweeps["overlap"][overlap].items()]
    for axes, fit in zip(above.subplots(1, 4, sharey=True), fits, strict=True):
        draw_fit(axes, *fit)
    grid = below.subplots(2, 3)
    for row, (varied, sweep) in zip(grid, sweeps.items(), strict=True):
        print(f"\n{varied}: {', '.join(measures.values())}; each global, then local")
        for value, pair in sweep.items():
            cells = (f"{getattr(m, measure):.3g}" for measure in measures for m in pair.values())
            print(f"| {value} | {' | '.join(cells)} |")
        for axes, (measure, title) in zip(row, measures.items(), strict=True):
            for name in ("global", "local"):
                values = [getattr(pair[name], measure) for pair in sweep.values()]
                axes.plot(list(sweep), values, ".-", label=name)
            axes.set(title=title, xlabel=varied, yscale="linear" if measure == "freedom" else "log")
    grid[0, 0].legend()
    figure.savefig(PLOT, dpi=70)


if __name__ == "__main__":
    main()
