"""The yardsticks themselves: a weak peer or a leaky plant would flatter the product."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.cross_decomposition import PLSRegression

from benchmarks import ablation, accuracy, peers, plants


def test_the_peers_pls_is_scikit_learns():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(60, 8)) @ rng.normal(size=(8, 8))
    y = x[:, 0] - x[:, 3] + rng.normal(size=60)
    assert peers.pls(x, y, 3)(x) == pytest.approx(PLSRegression(3).fit(x, y).predict(x))


@pytest.mark.parametrize("seed", range(len(plants.KINDS)))
def test_a_seed_gives_one_sound_plant(seed):
    plant = plants.plant(seed)
    assert plant.labs == plants.plant(seed).labs
    assert 5 <= len(plant.tags) <= 60
    assert (np.diff(plant.time) > 0).all()
    assert np.isfinite(plant.truth).all()
    assert all(lab.sampled_at < lab.reported_at for lab in plant.labs)


def test_the_product_beats_every_peer_and_the_ablation_reproduces_its_blend():
    plant = plants.plant(2)
    plant = replace(plant, labs=plant.labs[:100])
    result = accuracy.measure(plant, peers.errors(plant))
    assert result.error < result.best()
    assert result.subsets.keys() == ablation.SUBSETS.keys()
    assert result.subsets["All members"] == pytest.approx(result.error, rel=0.05)
