import gzip
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from softsensor.demo.plant import SENSOR
from tests.replay.exports import FILES, load_csv, replay, save_config, save_history


def test_a_failed_report_loses_nothing_else(plant, folder, monkeypatch):
    save_config(sensors={SENSOR: {"inputs": ["feed"]}})
    save_history(plant.time[:200], plant.tags, plant.values[:200], plant.labs[:2])
    Path("r.html").write_text("earlier")
    monkeypatch.setattr("softsensor.replay.report.Report.write", lambda *_, **__: 1 / 0)
    text = replay("--report", "r.html", "--save-state", status=1)
    assert "the report could not be written (ZeroDivisionError" in text
    assert "Trained state" in text
    assert len(load_csv("o.csv")) == 200
    assert Path("r.html").read_text() == "earlier"
    assert not list(folder.glob(".*"))


@pytest.mark.parametrize(
    ("number", "command"),
    [
        (signal.SIGTERM, "replay c.yaml --output o.csv --report r.html"),
        (signal.SIGHUP, "replay c.yaml --output o.csv"),
        (signal.SIGTERM, "compare c.yaml c.yaml"),
    ],
)
def test_a_signal_leaves_nothing_behind(plant, folder, number, command):
    save_config(sensors={SENSOR: {"inputs": ["feed"]}})
    save_history(plant.time, plant.tags, plant.values, plant.labs)
    rows = "".join(f"{stamp},1\n" for stamp in plant.time[0] + np.arange(300_000))
    Path("m.csv.gz").write_bytes(gzip.compress(f"time,feed\n{rows}".encode(), 1))
    Path("o.csv").write_text("earlier")
    (temporary := folder / "tmp").mkdir()
    before = set(folder.rglob("*"))
    line = [*command.split(), "--measurements", "m.csv.gz", *FILES[2:]]
    with subprocess.Popen(
        [sys.executable, "-m", "softsensor", *line],
        env=os.environ | {"TMPDIR": str(temporary)},
        stderr=subprocess.PIPE,
    ) as process:
        while not list(temporary.glob("*.csv")):  # the unpacked copy
            assert process.poll() is None
            time.sleep(0.002)
        process.send_signal(number)
        _, errors = process.communicate()  # which also waits for any child to close the pipe
    assert (process.returncode, errors) == (128 + number, b"")
    assert set(folder.rglob("*")) == before
    assert Path("o.csv").read_text() == "earlier"
