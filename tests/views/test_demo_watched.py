"""The demo, watched by a real Prometheus and by Chromium."""

import json
import math
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from string import Template
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

import yaml
from playwright.sync_api import expect

from softsensor.demo.plant import SENSOR, TAGS
from tests.support import free_port, require, wait_for

DEPLOY = Path(__file__).parents[2] / "deploy"
BOARDS = [json.loads(path.read_text()) for path in (DEPLOY / "grafana/dashboards").glob("*.json")]


@contextmanager
def running(*command):
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextmanager
def prometheus(folder, target):
    """Runs the shipped config, with another target and a faster scrape. Yields its API."""
    program = require("prometheus", package="prometheus")
    config = yaml.safe_load((DEPLOY / "prometheus/prometheus.yml").read_text())
    config["rule_files"] = [str(DEPLOY / "prometheus" / name) for name in config["rule_files"]]
    config["scrape_configs"][0].update(scrape_interval="1s", static_configs=[{"targets": [target]}])
    (folder / "prometheus.yml").write_text(yaml.dump(config))
    listen = f"127.0.0.1:{free_port()}"

    def ask(path, **query):
        url = f"http://{listen}/api/v1/{path}?{urlencode(query)}"
        with build_opener(ProxyHandler({})).open(url, timeout=60) as answer:
            return json.load(answer)["data"]

    def scraping():
        with suppress(OSError):
            return ask("query", query="softsensor_quality")["result"]

    options = [f"--config.file={folder}/prometheus.yml", f"--storage.tsdb.path={folder}/data"]
    with running(program, *options, f"--web.listen-address={listen}", "--log.level=error"):
        wait_for(scraping, timeout=120)
        yield ask


def queries():
    """Every query of a panel or an annotation, and whether it asks only about now."""
    for board in BOARDS:
        for panel in board["panels"]:
            yield from ((target["expr"], target["instant"]) for target in panel["targets"])
        # Whether the demo drifts this soon is chance, so marks are asked for without their test.
        for mark in board["annotations"].get("list", []):
            yield mark["expr"].removesuffix(" > 0"), False


def test_every_panel_and_the_status_page_get_data_from_the_demo(page, tmp_path):
    daemon, start = f"127.0.0.1:{free_port()}", time.time()
    variables = {"instance": daemon, "sensor": SENSOR, "__rate_interval": "10s"}
    demo = [sys.executable, "-m", "softsensor", "demo", "--listen", daemon, "--duration", "600"]
    with running(*demo), prometheus(tmp_path, daemon) as ask:

        def has_data(expr, instant):
            query = Template(expr).substitute(variables)
            if instant:
                points = [each["value"] for each in ask("query", query=query)["result"]]
            else:
                series = ask("query_range", query=query, start=start, end=time.time(), step=1)
                points = [point for each in series["result"] for point in each["values"]]
            return any(math.isfinite(float(value)) for _, value in points)

        empty, deadline = set(queries()), time.monotonic() + 120
        while empty := {query for query in empty if not has_data(*query)}:
            assert time.monotonic() < deadline, empty
            time.sleep(0.5)

        for variable in (each for board in BOARDS for each in board["templating"]["list"]):
            if variable["type"] == "query":
                series, label = variable["query"].removeprefix("label_values(")[:-1].split(", ")
                match = {"match[]": Template(series).substitute(variables)}
                assert ask(f"label/{label}/values", **match) == [variables[variable["name"]]]

        page.goto(f"http://{daemon}")
        expect(page.locator("h1")).to_have_text(SENSOR)
        expect(page.locator(".legendtext")).to_contain_text(["Estimate", "Lab", "Spec max 7"])
        expect(page.locator(".figure").last).to_contain_text("% less")
        expect(page.locator(".card", has_text="What drives it").locator(".meter")).to_have_count(
            len(TAGS)
        )
        expect(page.locator(".card", has_text="What moved it")).to_contain_text("Total")
        expect(page.locator("#banners")).to_be_empty()
