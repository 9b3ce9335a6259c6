"""`backfill`, `compare`, `review` and a watched folder, each on a small and a large input.

python -m benchmarks.commands [history] [decade] [folder]
"""

import json
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from benchmarks.backtest import FOUR_HOURS, Figures, run, write
from benchmarks.live import cpu_seconds, running
from softsensor.events import iso
from tests.broker import Broker, Daemon
from tests.daemon import tank
from tests.support import wait_for

FILES = ["--measurements=measurements.csv", "--labs=labs.csv"]


def history(folder: Path) -> Figures:
    for days in 7, 90:
        (place := folder / f"{days} days").mkdir()
        write(place, days * 1440, days * 1440 // FOUR_HOURS)
        config = json.loads((place / "config.yaml").read_text())
        del config["sensors"]["quality0"]["inputs"][15:]
        (place / "fewer.yaml").write_text(json.dumps(config))
        for command, *configs in ["replay"], ["compare", "fewer.yaml"], ["backfill"]:
            cost = run(place, ["softsensor", command, "config.yaml", *configs, *FILES])
            yield f"{command} on {days} days", str(cost)


def decade(folder: Path) -> Figures:
    write(folder, rows=87_600, labs=10_950, inputs=6, seconds=3600)
    run(folder, ["softsensor", "replay", "config.yaml", *FILES, "--save-state"])
    review = ["softsensor", "review", "config.yaml", "--report=review.html"]
    yield "review of the last month of ten years", str(run(folder, review))
    yield "review of all ten years", str(run(folder, [*review, "--from=2025-01-01T00:00Z"]))


def folder(place: Path) -> Figures:
    for count in 100, 10_000:
        (lims := place / f"lims{count}").mkdir()
        for n in range(count):
            (lims / f"{n}.csv").write_text(f"sampled_at,level\n{iso(tank.stamp(n))},{n % 97}\n")
        config = tank.DATA | {"labs": [{"folder": str(lims)}]}
        with (
            Broker(place) as broker,
            running(Daemon(place / str(count), broker, config)) as daemon,
        ):
            began = time.monotonic()
            wait_for(lambda: daemon.sensor("level")["labs_held"] == count, 600)  # noqa: B023
            taken = time.monotonic() - began
            time.sleep(8)
            cpu = cpu_seconds(daemon.process.pid)
            time.sleep(12)
            idle = (cpu_seconds(daemon.process.pid) - cpu) / 12
        yield f"A folder of {count:,} files", f"{taken:.1f} s, and then {idle:.1%} of a core"


PARTS = {part.__name__: part for part in (history, decade, folder)}


def measure(parts: Sequence[str] = tuple(PARTS)) -> list[tuple[str, str]]:
    with tempfile.TemporaryDirectory() as place:
        return [figure for part in parts for figure in PARTS[part](Path(place))]


if __name__ == "__main__":
    for work, figure in measure(sys.argv[1:] or tuple(PARTS)):
        print(f"{work:<46}{figure}")
