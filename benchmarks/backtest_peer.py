"""What a user would write instead of `softsensor replay`: the csv module and a river forest.

python -m benchmarks.backtest_peer MEASUREMENTS LABS OUTPUT
"""

import csv
import sys
from collections import deque
from pathlib import Path

from river.forest import ARFRegressor
from river.preprocessing import StandardScaler


def replay(measurements: Path, labs: Path, output: Path) -> None:
    model = StandardScaler() | ARFRegressor(seed=0)
    with labs.open() as file:
        pending = deque(csv.DictReader(file))
    sampled = dict.fromkeys(lab["sampled_at"] for lab in pending)
    with measurements.open() as source, output.open("w") as sink:
        rows, writer = csv.reader(source), csv.writer(sink)
        _, *tags = next(rows)
        for time, *cells in rows:
            x = dict(zip(tags, map(float, cells), strict=True))
            if time in sampled:
                sampled[time] = x
            while pending and pending[0]["reported_at"] <= time:
                lab = pending.popleft()
                model.learn_one(sampled.pop(lab["sampled_at"]), float(lab["value"]))
            writer.writerow([time, "quality", model.predict_one(x)])


if __name__ == "__main__":
    replay(*map(Path, sys.argv[1:]))
