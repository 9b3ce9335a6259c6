"""Each alert, run by promtool on series that should raise it and on series that should not."""

import re
import subprocess
from pathlib import Path

import pytest
import yaml

from tests.support import require

DEPLOY = Path(__file__).parents[2] / "deploy/prometheus"
RULES = DEPLOY / "softsensor.rules.yml"
ALERTS = {rule["alert"]: rule for rule in yaml.safe_load(RULES.read_text())["groups"][0]["rules"]}

DAEMON = {"job": "softsensor", "instance": "edge:9464"}
SENSOR = DAEMON | {"sensor": "butane"}
LABS, MEASUREMENTS = ({"connection": name} for name in ("labs", "measurements"))


def series(metric, values, labels=SENSOR):
    """One value a minute, in promtool's notation: 0x9 is ten zeros, and _ is a missed scrape."""
    name = metric if metric == "up" else f"softsensor_{metric}"
    pairs = ",".join(f'{key}="{value}"' for key, value in labels.items())
    return {"series": f"{name}{{{pairs}}}", "values": values}


# Alert: its labels, its series, the minutes at which it is quiet, and those at which it fires.
CASES = {
    "SoftsensorDown": (DAEMON, [series("up", "1x4 0 1x3 0x9 1x9", DAEMON)], [3, 5, 22], [12]),
    "SoftsensorBrokerLost": (
        DAEMON,
        [
            series("mqtt_connected", "1x4 0 1x3 0x4 1x19", DAEMON | MEASUREMENTS),
            series("mqtt_subscribed", "1x34", DAEMON | MEASUREMENTS),
            series("mqtt_connected", "1x34", DAEMON | LABS),
            series("mqtt_subscribed", "1x19 0x4 1x9", DAEMON | LABS),
        ],
        [3, 5, 17, 30],
        [12, 22],
    ),
    "SoftsensorBadQuality": (
        SENSOR,
        [series("quality", "1x19 2x59"), series("running", "1x49 0x29")],  # then a shutdown
        [19, 25, 75],
        [35],
    ),
    "SoftsensorOffSpec": (
        SENSOR,
        [series("off_spec_ratio", "0.1x4 0.9x4 0.2x9 0.8x19 0.1x9")],
        [9, 25, 45],
        [35],
    ),
    "SoftsensorHeadingOffSpec": (
        SENSOR,
        [
            series("heading_off_spec_ratio", "0.1x4 0.9x44"),
            series("off_spec_ratio", "0.1x29 0.9x19"),
        ],
        [4, 10, 45],
        [25],
    ),
    "SoftsensorLabsOverdue": (
        SENSOR,
        [series("labs_overdue", "0x19 1x59"), series("running", "1x49 0x29")],
        [19, 25, 75],
        [40],
    ),
    "SoftsensorLabsRefused": (SENSOR, [series("labs_refused", "2x9 3x19 2x9")], [9, 12, 35], [20]),
    "SoftsensorLabFileUnreadable": (
        DAEMON,
        [series("lab_files_unreadable", "0x9 1x19 0x9", DAEMON)],
        [9, 12, 35],
        [20],
    ),
    "SoftsensorWorseThanLastLab": (
        SENSOR,
        [series("worse_than_last_lab", "0x9 1x19 0x9 1x49 0x9")],
        [29, 60, 95],
        [80],
    ),
    "SoftsensorDrift": (SENSOR, [series("drifts_total", "3x19 4x99")], [15, 100], [25, 70]),
    "SoftsensorRetrainFailing": (
        SENSOR,
        [series("retrain_failures_total", "0x19 1x99"), series("retrains_total", "5x59 6x59")],
        [15, 25, 70],  # a retrain has succeeded by the last
        [40],
    ),
    "SoftsensorDroppingMessages": (
        DAEMON,
        [series("messages_dropped_total", "7x9 7+50x19 1000x19", DAEMON)],
        [9, 13, 45],
        [20],
    ),
    "SoftsensorReloadRefused": (
        DAEMON,
        [series("config_reload_failed", "0x9 1x19 0x9", DAEMON)],
        [9, 12, 35],
        [20],
    ),
}


def promtool(*arguments):
    program = require("promtool", package="prometheus")
    result = subprocess.run([program, *arguments], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize("alert", ALERTS)
def test_the_alert_fires_when_it_should_and_says_what_to_do(alert, tmp_path):
    labels, inputs, quiet, firing = CASES[alert]
    rule = ALERTS[alert]
    summary = re.sub(
        r"{{ \$labels.(\w+) }}", lambda m: labels[m[1]], rule["annotations"]["summary"]
    )
    raised = {
        "exp_labels": labels | rule["labels"],
        "exp_annotations": {"summary": summary, "action": rule["annotations"]["action"]},
    }
    checks = [
        {"eval_time": f"{minute}m", "alertname": alert, "exp_alerts": [raised] * (minute in firing)}
        for minute in quiet + firing
    ]
    test = {"interval": "1m", "input_series": inputs, "alert_rule_test": checks}
    (tmp_path / "test.yml").write_text(yaml.dump({"rule_files": [str(RULES)], "tests": [test]}))
    promtool("test", "rules", tmp_path / "test.yml")


def test_the_alerts_use_metrics_that_exist():
    page = Path(__file__).with_name("metrics.txt").read_text()
    used = {
        name for rule in ALERTS.values() for name in re.findall(r"softsensor_\w+", rule["expr"])
    }
    assert used <= set(re.findall(r"# TYPE (\w+)", page))


def test_the_scrape_config_is_valid():
    promtool("check", "config", DEPLOY / "prometheus.yml")
