import re
from pathlib import Path

import numpy as np
import pytest
from rich.console import Console
from scipy.signal import lfilter

from softsensor.demo.plant import SENSOR
from softsensor.events import Lab, LabRecord, iso
from softsensor.replay.comparison import SharedLabs, Variant, compare_on
from softsensor.replay.comparison_summary import print_comparison
from softsensor.replay.qualities import Qualities
from softsensor.verdicts import Verdict
from tests.replay.exports import FILES, replay, save_config, save_history, softsensor


def records(errors):
    """Learnt labs of 5, whose estimates erred by so much."""
    return [
        LabRecord(Lab("s", at, 5.0, at), Verdict.LEARNED, estimate=5 + e, low=3 + e, high=7 + e)
        for at, e in enumerate(errors)
    ]


def noise(seed, count=200, memory=0.0):
    return lfilter([1], [1, -memory], np.random.default_rng(seed).normal(size=count))


def printed(a, b):
    console = Console(markup=False, highlight=False)
    with console.capture() as capture:
        print_comparison(
            console,
            Variant("a.yaml", {"s": a}, Qualities([]), []),
            Variant("b.yaml", {"s": b}, Qualities([]), []),
        )
    return capture.get()


def test_the_better_config_is_named_with_the_scores_of_a_replay(plant):
    save_history(plant.time, plant.tags, plant.values, plant.labs)
    blind = {"inputs": ["feed_temperature"]}
    save_config(sensors={SENSOR: blind, "spare": blind})
    Path("c.yaml").rename("a.yaml")
    save_config(sensors={SENSOR: {"inputs": list(plant.tags)}})
    period = "--exclude", f"{iso(plant.time[1500])}/{iso(plant.time[1600])}"
    text = softsensor("compare", "a.yaml", "c.yaml", *FILES, *period)

    assert text.startswith(f"c.yaml is better for {SENSOR}")
    assert "Only in A, and so not compared: spare" in text
    assert "- A: There is no lab result for spare" in text
    alone = replay(*period)
    count, error = re.search(rf"{SENSOR} +(\d+) +([\d.]+)", alone).groups()
    share, good = re.search(r"(\d+%) of all, with an error of ([\d.]+)", alone).groups()
    for row, score in {
        "scored": count,
        r"\(RMSE\)": error,
        "were good": share,
        "those labs": good,
    }.items():
        assert re.search(rf"{row} +\S+ +(\S+)", text)[1] == score


def test_a_config_that_does_not_fit_the_files_is_named(plant):
    save_history(plant.time[:99], plant.tags, plant.values[:99], plant.labs)
    for name, sensor, tag in ("a", SENSOR, "feed"), ("b", SENSOR, "fed"), ("d", "other", "feed"):
        save_config(sensors={sensor: {"inputs": [tag]}})
        Path("c.yaml").rename(f"{name}.yaml")
    assert re.search("b.yaml: .*fed", softsensor("compare", "a.yaml", "b.yaml", *FILES, status=2))
    assert "the same name" in softsensor("compare", "a.yaml", "d.yaml", *FILES, status=2)


@pytest.mark.parametrize(
    ("a", "b", "verdict"),
    [
        (noise(0), noise(0), "The two configs gave the same estimate"),
        (noise(0), noise(1), "Neither config is clearly better."),
        (noise(0), 1.5 * noise(1), "a.yaml is better for s (but see its quality"),
        (noise(0), 0 * noise(0), "b.yaml is better"),
        (0 * noise(0), noise(0), "a.yaml is better"),
        (noise(0, 24), 9 * noise(1, 24), "No verdict"),
        ([], noise(0), "No verdict"),
    ],
)
def test_the_verdict_comes_first(a, b, verdict):
    assert printed(records(a), records(b)).startswith(verdict)


def test_rejecting_the_labs_that_it_missed_gains_a_variant_nothing():
    errors = noise(0)
    missed = np.arange(200) % 5 == 0
    a, b = records(errors), records(np.where(missed, 9, errors / 2))
    for record in np.array(b, object)[missed]:
        record.verdict = Verdict.REJECTED
    a[50].verdict = Verdict.REJECTED  # by both
    b[51].estimate = None
    text = printed(a, b)
    assert text.startswith("a.yaml is better")
    assert "count for both: 39" in text
    assert "Without those: B is better. B's error is 50.0% lower" in text
    assert "only A could be scored on them: 1" in text
    assert re.search("labs scored +168 +168", text)


@pytest.mark.parametrize("memory", [0, 0.7])
def test_equal_variants_are_rarely_called_different(memory):
    def finding(seed):
        a, b = (records(noise([seed, 0]) + noise([seed, side], memory=memory)) for side in (1, 2))
        return compare_on(SharedLabs(a, b).pairs).finding

    assert sum(finding(seed) != "chance" for seed in range(200)) <= 10
