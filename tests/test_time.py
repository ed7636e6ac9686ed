"""Gaps, trials and time indexes."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from scipy import signal

from sktree import ChowLiuSpectralTree, LTITreeSimulator
from sktree._conditioning.autoregression import Track

from .helpers import disturb, noise, pairs

CLOCK = pd.date_range("2024-03-01", periods=6000, freq="10ms")


def same(Tree, X, reference):
    found, expected = Tree().fit(X), Tree().fit(reference)
    assert_array_equal(found.edges_, expected.edges_)
    assert_allclose(found.edge_table().iloc[:, 2], expected.edge_table().iloc[:, 2], rtol=1e-9)
    assert found.score(X) == pytest.approx(expected.score(reference))


@pytest.mark.parametrize("kind", ["offset", "walk", "hum", "bandpass"])
def test_scattered_gaps(Tree, network, X, kind):
    X = disturb(X, kind)
    X[np.random.default_rng(0).random(X.shape) < 0.08] = np.nan
    assert pairs(Tree().fit(X).edges_) == pairs(network.edges)


def test_gaps_get_their_least_squares_values():
    x, taps = noise(200).cumsum(), np.array([1, -1.2, 0.3])
    gaps = [50, 51, 53, 120]
    columns = signal.lfilter(taps, 1, np.eye(200)[:, gaps], axis=0)
    x[gaps] = 0
    best = np.linalg.lstsq(columns, -signal.lfilter(taps, 1, x))[0]
    x[gaps] = np.nan
    track = Track.lay_out(x[:, None], np.array([200]))
    track.bridge_gaps()
    track.innovations(taps[None], level=np.zeros(1))
    assert_allclose(track.x[0, track.times()][gaps], best)


def test_each_channel_out_in_turn(Tree, network, X):
    for k in range(8):
        X[600 * k : 600 * (k + 1), k] = np.nan
    assert pairs(Tree().fit(X).edges_) == pairs(network.edges)
    same(Tree, np.ma.masked_array(np.nan_to_num(X, nan=1e9), np.isnan(X)), X)


def test_a_channel_seen_only_briefly_is_still_whitened(network):
    X = network.sample(100_000, random_state=0).cumsum(axis=0)
    X[:3000, 7] = X[9000:, 7] = np.nan
    assert pairs(ChowLiuSpectralTree().fit(X).edges_) == pairs(network.edges)


@pytest.mark.parametrize("rows", [slice(5000, None), slice(2000, 2500), slice(300)])
def test_a_stall_is_as_missing_rows(Tree, X, rows):
    blank = X.copy()
    X[rows], blank[rows] = X[rows][0], np.nan
    with pytest.warns(UserWarning, match=f"constant over {len(X[rows])} of 6000 rows"):
        same(Tree, X, blank)


def test_channels_never_seen_together_are_no_edge(Tree, network, X):
    parent, child = network.edges[0]
    X[:3000, parent] = X[3000:, child] = np.nan
    edges = pairs(Tree().fit(X).edges_)
    assert len(edges) == 7
    assert (parent, child) not in edges


def test_groups_never_seen_together_stay_apart(Tree, X):
    X[:3000, :5] = X[3000:, 5:] = np.nan
    with pytest.warns(UserWarning, match="Not joined to the other channels: 5, 6, 7"):
        assert len(Tree().fit(X).edges_) == 6


def test_trials(Tree, network, X):
    trials = X.reshape(40, 150, 8)
    shifted = trials + 100 * noise(40, 1, 8)
    assert pairs(Tree().fit(shifted).edges_) == pairs(network.edges)
    same(Tree, shifted, trials)
    same(Tree, list(shifted), trials)


@pytest.mark.parametrize("robust", [True, False])
def test_nothing_crosses_a_boundary_between_trials(frame, robust):
    trials = [frame[a:b] + a for a, b in [(0, 1111), (1111, 1120), (1120, 2500), (2500, 4000)]]
    tree = ChowLiuSpectralTree(64, robust=robust)
    forward = tree.fit(trials).mi_rates_
    assert tree.n_segments_ == 17 + 0 + 21 + 23
    assert_allclose(tree.fit(trials[::-1]).mi_rates_, forward, atol=1e-9)


def test_trials_must_match(Tree, frame):
    with pytest.raises(ValueError, match="Trial 1 has the columns 'x7'"):
        Tree().fit([frame, frame.iloc[:, ::-1]])
    slow = frame.set_axis(pd.date_range("2024", periods=6000, freq="s"))
    with pytest.raises(ValueError, match="from 1 Hz to 100 Hz"):
        Tree().fit([frame.set_axis(CLOCK), slow])


@pytest.mark.parametrize("order", [np.arange(6000)[::-1], np.argsort(noise(6000))])
def test_a_time_index_gives_the_order(Tree, frame, order):
    same(Tree, frame.set_axis(CLOCK).iloc[order], frame)


@pytest.mark.parametrize(
    "index", [CLOCK, CLOCK - CLOCK[0], np.arange(6000), (np.arange(6000) / 3).round(4)]
)
def test_absent_rows_are_as_missing_rows(Tree, frame, index):
    absent = np.random.default_rng(0).random(6000) < 0.05
    absent[2000:3000], absent[[0, -1]] = True, False
    same(Tree, frame.set_axis(index)[~absent], frame.mask(np.tile(absent[:, None], 8)))


def test_a_long_gap_takes_no_room(network, frame):
    index = CLOCK + pd.to_timedelta(np.arange(6000) // 3000 * 36_500, "D")
    assert pairs(ChowLiuSpectralTree().fit(frame.set_axis(index)).edges_) == pairs(network.edges)


INDEXES = {
    "working days": pd.bdate_range("2000", periods=1030).delete(np.arange(20, 1030, 34)),
    "month starts": pd.date_range("1900", periods=1000, freq="MS"),
    "quarters": pd.period_range("1750", periods=1000, freq="Q"),
    "hours over a clock change": pd.date_range(
        "2024-03-20", periods=1000, freq="h", tz="Europe/Paris"
    ),
    "days over a clock change": pd.date_range("2024", periods=1000, freq="D", tz="Europe/Paris"),
    "dates": pd.Index(pd.date_range("2024", periods=1000).date),
    "jitter": CLOCK[:1000] + pd.to_timedelta(np.random.default_rng(0).uniform(-2, 2, 1000), "ms"),
    "text": pd.Index([f"row {k}" for k in range(1000)]),
    "shuffled numbers": pd.Index(np.argsort(noise(1000))),
    "irregular numbers": pd.Index(np.cumsum(abs(noise(1000)))),
    "serial numbers": pd.Index(np.cumsum(np.random.default_rng(0).integers(1, 9, 1000))),
}


@pytest.mark.parametrize("name", INDEXES)
def test_indexes_that_leave_the_rows_as_they_stand(frame, name):
    same(ChowLiuSpectralTree, frame[:1000].set_axis(INDEXES[name]), frame[:1000])


@pytest.mark.parametrize(
    ("index", "message"),
    [
        (CLOCK[:3000].repeat(2), "repeats the timestamp 2024-03-01.*resample"),
        (pd.to_timedelta(abs(noise(6000)).cumsum(), "s"), "no regular step.*resample"),
        (
            pd.to_timedelta(np.random.default_rng(0).uniform(0.6, 1.4, 6000).cumsum(), "s"),
            "no regular",
        ),
        (CLOCK.where(np.arange(6000) != 7), "no timestamp in row 7"),
    ],
)
def test_an_ambiguous_time_index_is_refused(Tree, frame, index, message):
    with pytest.raises(ValueError, match=message):
        Tree().fit(frame.set_axis(index))


def test_fs_comes_before_the_index(Tree, frame):
    timed = frame.set_axis(CLOCK)
    assert_frame_equal(Tree().fit(timed).edge_table(), Tree(fs=100).fit(frame).edge_table())
    assert_frame_equal(Tree(fs=7).fit(timed).edge_table(), Tree(fs=7).fit(frame).edge_table())


def test_new_data_must_have_the_same_rate(Tree, frame):
    timed = frame.set_axis(CLOCK)
    with pytest.raises(ValueError, match="50 Hz, but the data in fit were at 100 Hz"):
        Tree().fit(timed).score(timed[::2])


def test_a_patchy_hub_is_not_bypassed(Tree):
    network = LTITreeSimulator(8, topology="star", random_state=0)
    X = network.sample(8000)
    X[np.random.default_rng(0).random(8000) < 0.45, 0] = np.nan
    assert pairs(Tree().fit(X).edges_) == pairs(network.edges)
