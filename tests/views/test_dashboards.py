import json
import os
import runpy
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from tests.support import require

GRAFANA = Path(__file__).parents[2] / "deploy/grafana"
STORED = {path: path.read_text() for path in sorted((GRAFANA / "dashboards").glob("*.json"))}


# The classic model is the one that every supported Grafana can provision from a file.
@pytest.mark.filterwarnings("ignore:Prefer using dashboardv2")
def test_the_committed_dashboards_are_current():
    generated = runpy.run_path(GRAFANA / "generate.py")["dashboards"]()
    assert generated == STORED, "run deploy/grafana/generate.py"


def test_the_dashboards_fit_the_published_schema(tmp_path):
    node = require("node", package="npm")
    modules = GRAFANA / "node_modules"
    if not modules.exists():
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop("needs Grafana's schema: run `npm install --no-package-lock` in deploy/grafana")
    (tmp_path / "node_modules").symlink_to(modules)
    shutil.copy(Path(__file__).with_name("dashboard_schema.ts"), tmp_path)
    texts = {path.stem: text for path, text in STORED.items()}
    # The check is worth something only if it catches mistakes, so some are put to it.
    mistakes = {
        "key": texts["sensor"].replace('"showLegend"', '"legendShown": true, "showLegend"'),
        "value": texts["sensor"].replace('"never"', '"seldom"'),
    }
    for name, text in (texts | mistakes).items():
        code = f'const _: import("./dashboard_schema").Dashboard = {text};\nexport {{}};'
        (tmp_path / f"{name}.ts").write_text(code)
    options = ["--noEmit", "--strict", "--skipLibCheck", "--module", "preserve", "--lib", "es2020"]
    command = [node, modules / "typescript/bin/tsc", *options, *tmp_path.glob("*.ts")]
    output = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    refused = {line.partition(".ts(")[0] for line in output.splitlines() if ": error " in line}
    assert refused == mistakes.keys(), output


def test_panels_neither_overlap_nor_leave_the_grid():
    for text in STORED.values():
        places = [panel["gridPos"] for panel in json.loads(text)["panels"]]
        cells = [
            (at["x"] + x, at["y"] + y)
            for at in places
            for x in range(at["w"])
            for y in range(at["h"])
        ]
        assert len(cells) == len(set(cells))
        assert max(x for x, _ in cells) == 23


def test_the_data_source_knows_the_scrape_interval():
    source = yaml.safe_load((GRAFANA / "provisioning/datasources/softsensor.yml").read_text())
    scrape = yaml.safe_load((GRAFANA.parent / "prometheus/prometheus.yml").read_text())
    interval = scrape["scrape_configs"][0]["scrape_interval"]
    assert source["datasources"][0]["jsonData"]["timeInterval"] == interval
