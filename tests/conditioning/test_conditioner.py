import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import signal

from sktree import ChowLiuSpectralTree, LTITreeSimulator
from tests.helpers import (
    NUISANCES,
    disturb,
    noise,
    pairs,
    strengths,
    with_filter,
)


@pytest.mark.parametrize("kind", NUISANCES)
def test_a_nuisance_leaves_the_tree(Tree, network, X, kind):
    assert pairs(Tree().fit(disturb(X, kind)).edges_) == pairs(network.edges)


@pytest.mark.parametrize("first", NUISANCES)
def test_two_nuisances_leave_the_tree(network, X, first):
    for second in NUISANCES[NUISANCES.index(first) + 1 :]:
        both = disturb(disturb(X, first), second, seed=101)
        assert pairs(ChowLiuSpectralTree().fit(both).edges_) == pairs(network.edges), second


@pytest.mark.parametrize("kind", ["hum", "season", "drift"])
def test_a_faint_nuisance_leaves_the_tree(Tree, kind):
    network = LTITreeSimulator(12, snr=0.3, random_state=0)
    X = network.sample(3000)
    assert pairs(Tree().fit(X + (disturb(X, kind) - X) / 15).edges_) == pairs(network.edges)


@pytest.mark.parametrize(
    ("ends", "dtype"), [((-21, 18), "f8"), ((-21, 18), "f4"), ((-305, 306), "f8")]
)
def test_units_do_not_matter(Tree, X, ends, dtype):
    clean, scaled = Tree().fit(X), Tree().fit((X * np.logspace(*ends, 8)).astype(dtype))
    assert_array_equal(scaled.edges_, clean.edges_)
    assert_allclose(strengths(scaled), strengths(clean), rtol=1e-5)
    assert np.isfinite(scaled.score((X * np.logspace(*ends, 8)).astype(dtype)))


@pytest.mark.parametrize("dtype", ["f8", "f4"])
@pytest.mark.parametrize("pole", [0, 0.9])
def test_nearly_identical_channels(Tree, dtype, pole):
    network = with_filter(lambda k: [1], 10, noise_power=1e-8)
    X = signal.lfilter([1], [1, -pole], network.sample(4000), axis=0).astype(dtype)
    assert pairs(Tree().fit(X).edges_) == pairs(network.edges)


@pytest.mark.parametrize("share", [0.002, 0.02])
def test_rare_events_and_their_response(Tree, X, share):
    rng = np.random.default_rng(5)
    rain = (rng.random(len(X)) < share) * rng.exponential(20, len(X))
    river = signal.lfilter([0, 0, 1], [1, -0.8], rain) + noise(len(X), seed=6)
    assert (8, 9) in pairs(
        Tree(alpha=0.05 if share > 0.01 else None).fit(np.c_[X, rain, river]).edges_
    )


def test_average_reference(Tree, X):
    assert np.isfinite(strengths(Tree().fit(X - X.mean(axis=1, keepdims=True)))).all()
