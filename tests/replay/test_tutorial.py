"""The tutorial's commands as they are written, except that ports are free ones."""

import os
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from softsensor.demo.plant import Column
from tests.support import free_port, wait_for

DOCS = Path(__file__).parents[2] / "docs"
ENV = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.defpath}"}


def shell(command):
    done = subprocess.run(command, shell=True, env=ENV, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return done.stdout


@contextmanager
def running(command):
    with subprocess.Popen(
        f"exec {command}", shell=True, env=ENV, stdout=subprocess.PIPE
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def test_the_tutorial(broker, client):
    page = (DOCS / "tutorial.md").read_text().replace("mqtt://127.0.0.1:1883", broker.url)
    plant, init, replay, run = re.findall(r"```sh\n(.*?)\n```", page, re.DOTALL)
    shutil.copy(DOCS / "tutorial" / "plant.py", ".")

    with running(plant) as simulation:
        assert b"Publishing" in simulation.stdout.readline()
        assert "impurity: 8 of 9 tags (TI102, " in shell(init)
        summary = shell(replay)
        ours, last_lab = re.search(r"impurity +\d+ +([\d.]+) +([\d.]+)", summary).groups()
        assert float(ours) < float(last_lab) / 5
        for problem in re.findall(r"^- (.*?)[. ]*$", page, re.MULTILINE):
            assert problem in summary

        with Path("softsensor.yaml").open("a") as config:
            config.write(f"http: {{listen: '127.0.0.1:{free_port()}'}}\n")
        with running(run):
            first = wait_for(lambda: client.predictions("impurity"))[0]

    # The plant is seeded, so a second one shows what no instrument does.
    minutes = len(Path("historian.csv").read_text().splitlines()) - 4
    truth = Column().record(minutes + 1).truth[-1]
    assert first["quality"] == "good"
    assert abs(first["value"] - truth) < float(last_lab) / 2
