"""The plant that the daemon is timed on, and states trained on it: 30 inputs and 1,000 labs."""

import json
import shutil
import sqlite3
import time
from contextlib import closing
from itertools import cycle
from pathlib import Path

import numpy as np

from benchmarks.processes import lag, wander
from softsensor.config import parse
from softsensor.engine import Engine
from softsensor.events import Block, Command, Lab
from softsensor.store import Store
from softsensor.store.database import FILE

SENSOR = "quality"
TAGS = tuple(f"TI{number}" for number in range(101, 131))
LABS, ROWS_PER_LAB, CAUSES = 1000, 10, 6


def config(sensors: dict[str, tuple[str, ...]]) -> dict[str, object]:
    settings = {
        name: {"inputs": list(tags), "publish_every": "0s"} for name, tags in sensors.items()
    }
    return {"sensors": settings}


class Site:
    """Trains on one-minute rows that end now. `rows` goes on from there without end."""

    def __init__(self, folder: Path) -> None:
        rng, count = np.random.default_rng(0), LABS * ROWS_PER_LAB
        causes = np.column_stack([lag(wander(rng, count, 40), 3) for _ in range(CAUSES)])
        noise = rng.normal(0, 0.2, (count, len(TAGS)))
        values = (100 + causes @ rng.normal(size=(CAUSES, len(TAGS))) + noise).round(3)
        a, b, c, d, *_ = causes.T
        results = lag(a, 5, 4) + np.tanh(b) + 0.3 * c * d + rng.normal(0, 0.1, count)
        there_and_back = np.concatenate([values[-2::-1], values[1:]]).tolist()
        self.rows = cycle([dict(zip(TAGS, row, strict=True)) for row in there_and_back])
        self.state, self.training = folder / "trained", folder / "training.json"
        if self.state.exists():
            return
        sampled = range(0, count, ROWS_PER_LAB)
        pairs = [(dict(zip(TAGS, values[n], strict=True)), results[n]) for n in sampled]
        self.training.write_text(json.dumps(pairs))
        stamps = time.time() // 60 * 60 + 60.0 * np.arange(-count, 0)
        with Store.temporary() as store:
            engine = Engine(parse(config({SENSOR: TAGS}) | {"clock": "data"}), store)
            for n in sampled:
                engine.accept(Lab(SENSOR, stamps[n], results[n], stamps[n + 5]))
            engine.accept(Block(stamps, TAGS, values))
            while retrains := engine.advance().retrains:
                for retrain in retrains:
                    engine.accept(retrain.run())
            engine.save()
            self.state.mkdir()
            store.backup(self.state / FILE)

    def copy(self, state_dir: Path) -> None:
        shutil.copytree(self.state, state_dir)

    def multiply(self, state_dir: Path, count: int) -> dict[str, tuple[str, ...]]:
        """Makes a state of many such sensors, each with tags of its own, and returns those."""
        sensors = {f"unit{n}": tuple(f"U{n}_{tag}" for tag in TAGS) for n in range(count)}
        self.copy(state_dir)
        with closing(sqlite3.connect(state_dir / FILE)) as database, database:
            ((serials,),) = database.execute("SELECT max(serial) FROM labs")
            moved = {"sensor": "?1", "serial": "serial + ?2", "identity": "identity + ?2"}
            for table in ("labs", "verdicts", "samples", "published", "snapshots", "checkpoints"):
                columns = [row[1] for row in database.execute(f"PRAGMA table_info({table})")]
                picks = ", ".join(moved.get(c, c) for c in columns)
                database.executemany(
                    f"INSERT INTO {table} SELECT {picks} FROM {table} WHERE sensor = ?3",
                    [(name, serials * n, SENSOR) for n, name in enumerate(sensors, 1)],
                )
        with Store.open(state_dir) as store:
            for name, tags in sensors.items():
                engine = Engine(parse(config({name: TAGS})), store)
                for old, new in zip(TAGS, tags, strict=True):
                    engine.command(Command("rename", name, tag=old, new_tag=new))
                # As a daemon on the new tags leaves it when it stops.
                Engine(parse(config({name: tags})), store).save()
            store.commit()
        return sensors
