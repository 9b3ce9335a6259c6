"""A simulated plant's history as clean files, and the command line run in this process."""

import csv
from pathlib import Path

import yaml
from click.testing import CliRunner

from softsensor.cli import main
from softsensor.events import iso

FILES = "--measurements", "m.csv", "--labs", "l.csv"


def softsensor(*arguments, status=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def replay(*options, status=0):
    return softsensor("replay", "c.yaml", *FILES, "--output", "o.csv", *options, status=status)


def save_csv(name, rows):
    with Path(name).open("w", newline="") as file:
        csv.writer(file).writerows(rows)


def load_csv(name):
    with Path(name).open(newline="") as file:
        return list(csv.DictReader(file))


def save_config(**document):
    Path("c.yaml").write_text(yaml.safe_dump(document))


def save_history(time, tags, values, labs):
    """NaN is saved as an empty cell."""
    rows = (
        [iso(stamp), *(str(cell).replace("nan", "") for cell in cells)]
        for stamp, cells in zip(time, values.tolist(), strict=True)
    )
    save_csv("m.csv", [["time", *tags], *rows])
    results = (
        [lab.sensor, iso(lab.sampled_at), iso(lab.reported_at), lab.value, lab.withdrawn]
        for lab in labs
    )
    save_csv("l.csv", [["sensor", "sampled_at", "reported_at", "value", "withdrawn"], *results])
