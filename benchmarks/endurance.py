"""Memory and time per lab over ten simulated years. python -m benchmarks.endurance"""

import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
from scipy.signal import lfilter

from softsensor.config import parse
from softsensor.demo.plant import START
from softsensor.engine import Engine
from softsensor.events import Block, Lab
from softsensor.store import Store

TAGS = tuple(f"x{i}" for i in range(10))
PERIOD, ROWS_A_LAB, ROWS_A_YEAR = 600.0, 48, 52_560  # a lab every eight hours


def main() -> None:
    rng = np.random.default_rng(0)
    gains = rng.normal(size=len(TAGS))
    config = parse({"clock": "data", "sensors": {"y": {"inputs": list(TAGS)}}})
    with tempfile.TemporaryDirectory() as folder, Store.open(Path(folder)) as store:
        engine = Engine(config, store)
        for year in range(10):
            stamps = START + PERIOD * (year * ROWS_A_YEAR + np.arange(ROWS_A_YEAR))
            x = lfilter([0.2], [1, -0.98], rng.normal(size=(ROWS_A_YEAR, len(TAGS))), axis=0)
            y = x @ gains + np.tanh(x[:, 0] * x[:, 1]) + np.sin(stamps / 5e6)
            started = time.process_time()
            for row in range(0, ROWS_A_YEAR, ROWS_A_LAB):
                at, rows = float(stamps[row]), slice(row, row + ROWS_A_LAB)
                engine.accept(Lab("y", at, float(y[row] + rng.normal(0, 0.1)), at + 7200))
                engine.accept(Block(stamps[rows], TAGS, x[rows]))
                while retrains := engine.advance().retrains:
                    engine.accept(retrains[0].run())
                engine.save(0.1)
                store.commit()
            each = (time.process_time() - started) * ROWS_A_LAB / ROWS_A_YEAR
            disk = sum(file.stat().st_size for file in Path(folder).iterdir())
            print(
                f"year {year + 1:2}: {1e3 * each:5.1f} ms a lab, "
                f"{psutil.Process().memory_info().rss / 1e6:4.0f} MB of memory, "
                f"{disk / 1e6:3.0f} MB on disk, RMSE {engine.view('y').score.rmse:.2f}",
                flush=True,
            )


if __name__ == "__main__":
    main()
