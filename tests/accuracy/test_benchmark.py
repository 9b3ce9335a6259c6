"""The yardsticks themselves: a weak peer or a leaky plant would flatter the product."""

import json
from statistics import geometric_mean

import numpy as np
import pytest
from sklearn.cross_decomposition import PLSRegression

from benchmarks import ablation, accuracy, peers, plants
from tests.plants import mixer, with_truth


def test_the_peers_pls_is_scikit_learns():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(60, 8)) @ rng.normal(size=(8, 8))
    y = x[:, 0] - x[:, 3] + rng.normal(size=60)
    assert peers.pls(x, y, 3)(x) == pytest.approx(PLSRegression(3).fit(x, y).predict(x))


@pytest.mark.parametrize("seed", range(len(plants.KINDS)))
def test_a_seed_gives_one_sound_plant(seed):
    plant = plants.plant(seed)
    assert plant.labs == plants.plant(seed).labs
    assert 4 <= len(plant.tags) <= 60
    assert (np.diff(plant.time) > 0).all()
    assert np.isfinite(plant.truth).mean() > 0.8
    assert all(lab.sampled_at < lab.reported_at for lab in plant.labs)


def ratios(seeds):
    best = json.loads(accuracy.PEERS.read_text())
    chosen = map(plants.plant, seeds)
    return [p.error(accuracy.replay(p).output.value) / best[p.name] for p in chosen]


@pytest.mark.parametrize("first", [1000, 1008])
def test_the_product_beats_the_best_peer_over_every_kind_of_plant(first):
    found = ratios(range(first, first + 8))
    assert geometric_mean(found) < 0.85
    assert max(found) < 1.15


def test_the_stored_errors_are_the_peers():
    plant = plants.plant(1001)
    stored = json.loads(accuracy.PEERS.read_text())[plant.name]
    assert accuracy.best_peer(plant) == pytest.approx(stored, rel=0.02)


def test_a_level_that_jumps_is_followed_as_the_last_lab_follows_it():
    """Exact labs of a plant whose inputs say nothing: here the last lab is hard to beat."""
    found = []
    for seed in range(4):
        record, rng = mixer(seed, 150), np.random.default_rng(seed)
        truth = 50 + np.cumsum(
            rng.standard_t(3, len(record.time)) * (rng.random(len(record.time)) < 0.02)
        )
        record = with_truth(record, truth, seed, noise=0.01)
        plant = plants.Plant(**vars(record), name="", measured=truth)
        with ablation.only(papers=False, gate=False):
            without_gate = plant.error(accuracy.replay(plant).output.value)
        errors = np.array([plant.error(accuracy.replay(plant).output.value), without_gate])
        found.append(errors / plant.error(plant.last_lab))
    print(found)
    ours, without_gate = np.exp(np.log(found).mean(axis=0))
    assert ours < min(1.2, without_gate)
