import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import signal

from sktree import LTITreeSimulator
from tests.helpers import FAMILIES, arcs

TOPOLOGIES = ["random", "chain", "star", "river", [(3, 1), (0, 1), (1, 2), (0, 4)]]


@given(st.sampled_from(FAMILIES), st.sampled_from(TOPOLOGIES), st.integers(0, 99))
def test_rates_against_the_spectral_matrix(filters, topology, seed):
    network = LTITreeSimulator(
        5, topology=topology, filters=filters, snr=3, noise_power=2, random_state=seed
    )
    omega = np.pi * (np.arange(4096) + 0.5) / 4096
    H = np.zeros((len(omega), 5, 5), dtype=complex)
    for (parent, child), (b, a) in network.filters.items():
        H[:, child, parent] = signal.freqz(b, a, omega)[1]
    n_parents = np.bincount(network.edges[:, 1], minlength=5)
    G = np.linalg.inv(np.eye(5) - H) * np.sqrt(1 + (n_parents > 0))
    S = G @ G.conj().mT
    power = np.einsum("kii->ki", S).real
    coherence = abs(S) ** 2 / power[:, :, None] / power[:, None] * (1 - np.eye(5))
    assert_allclose(network.mi_rates, -np.log1p(-coherence).mean(axis=0) / 2, atol=1e-9)
    assert_allclose(power.mean(axis=0), np.where(n_parents, 2 + 6 * n_parents, 1), rtol=1e-3)


def test_given_filters_are_used_as_they_are():
    filters = {(1, 0): ([0, 2], [2, -1]), (2, 1): ([0.5], [1])}
    network = LTITreeSimulator(filters=filters, noise_power=0.01, random_state=0)
    assert network.edges.tolist() == [[2, 1], [1, 0]]
    X = network.sample(20_000)
    for (parent, child), (b, a) in filters.items():
        assert (X[:, child] - signal.lfilter(b, a, X[:, parent]))[50:].std() == pytest.approx(
            0.1, rel=0.03
        )
    assert network.mi_rates[1, 2] == pytest.approx(np.log(26) / 2)


def test_stationary_from_the_first_row():
    filters = {(0, 1): ([0] * 30 + [1], [1, -0.95]), (1, 2): ([0] * 30 + [1], [1])}
    network = LTITreeSimulator(filters=filters, random_state=0)
    first = np.array([network.sample(1)[0] for _ in range(1500)])
    assert_allclose(first.var(axis=0), np.cumsum([1, 1 / (1 - 0.95**2), 1]), rtol=0.12)


def test_a_deep_chain_stays_bounded():
    assert_allclose(
        LTITreeSimulator(300, topology="chain", random_state=0).sample(4000).var(0)[1:], 2, rtol=0.4
    )


@pytest.mark.parametrize("seed", [int, np.random.RandomState, np.random.default_rng])
def test_seeds(seed):
    first, second = (LTITreeSimulator(random_state=seed(4)) for _ in range(2))
    assert_array_equal(first.sample(9), second.sample(9, as_frame=True))
    assert_array_equal(first.sample(9, random_state=1), first.sample(9, random_state=1))
    assert not np.array_equal(first.sample(9), first.sample(9))


def test_topologies():
    assert arcs(LTITreeSimulator(3, topology="chain").edges) == {(0, 1), (1, 2)}
    assert arcs(LTITreeSimulator(3, topology="star").edges) == {(0, 1), (0, 2)}
    assert arcs(LTITreeSimulator(topology=[(0, 2), (1, 0)]).edges) == {(0, 2), (1, 0)}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_nodes": 1}, "n_nodes"),
        ({"n_nodes": 5, "topology": [(0, 1)]}, "n_nodes must be 2"),
        ({"topology": "ring"}, "topology"),
        ({"topology": [0, 1]}, "topology"),
        ({"topology": [(0, 1), (1, 2), (2, 0)]}, "topology.*no cycle"),
        ({"topology": [(0, 1), (2, 3), (3, 2)]}, "topology.*no cycle"),
        ({"topology": [(0, 1), (0, 2), (1, 3), (2, 3)]}, "topology.*no cycle"),
        ({"topology": [(0, 1), (1, 7)]}, "topology"),
        ({"filters": "comb"}, "filters"),
        ({"filters": {(0, 1): ([1], [1, -1.1])}}, "filters.*unstable.*1.1"),
        ({"filters": {(0, 1): [1, 2, 3]}}, r"filters.*\(b, a\)"),
        ({"filters": {(0, 1): ([1], [1])}, "topology": "chain"}, "filters must be keyed"),
        ({"snr": 0}, "snr"),
        ({"hidden": [10]}, "hidden.*below 10"),
        ({"hidden": range(9)}, "hidden.*two nodes"),
        ({"sensor_noise": [1, 2]}, "sensor_noise"),
        ({"n_drivers": -1}, "n_drivers"),
        ({"noise_power": -1}, "noise_power"),
        ({"random_state": "x"}, "random_state"),
    ],
)
def test_bad_parameters(options, message):
    with pytest.raises(ValueError, match=message):
        LTITreeSimulator(**options)


def test_hidden_nodes_are_left_out_of_the_same_sample():
    whole = LTITreeSimulator(12, random_state=0)
    branching = np.bincount(whole.edges.ravel()) >= 3
    frame = LTITreeSimulator(12, hidden="branching", random_state=0).sample(50, as_frame=True)
    assert_array_equal(frame, whole.sample(50)[:, ~branching])
    assert list(frame) == [f"x{node}" for node in np.flatnonzero(~branching)]


def test_sensors_add_the_powers_that_are_asked_for():
    def errors(**options):
        clean, seen = (LTITreeSimulator(4, snr=3, random_state=0, **o) for o in ({}, options))
        X = clean.sample(50_000, random_state=1)
        return np.cov((seen.sample(50_000, random_state=1) - X).T / X.std(axis=0)[:, None])

    assert_allclose(errors(sensor_noise=[0, 0.5, 1, 2]), np.diag([0, 0.5, 1, 2]), atol=0.05)
    driven = errors(n_drivers=1, driver_power=2)
    assert_allclose(driven.diagonal(), 2, rtol=0.05)
    assert np.linalg.matrix_rank(driven, tol=1e-6) == 3  # one signal through three taps
