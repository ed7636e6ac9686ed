import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from sktree import TreeDisplay
from tests.helpers import noise


def y_over_x_scale(display):
    display.figure_.canvas.draw()
    width, height = np.ptp(display.ax_.transData.transform([(0, 0), (1, 1)]), axis=0)
    return height / width


@pytest.mark.parametrize("form", ["array", "frame", "dict"])
def test_a_head_is_projected_by_arc_and_bearing(tree, frame, form):
    arc = np.radians([0, 45, 45, 90, 90, 90, 120, 120])
    bearing = np.radians([0, 0, 90, 0, 90, 200, 0, 270])
    heading = np.c_[np.cos(bearing), np.sin(bearing)]
    xyz = 0.09 * np.c_[np.sin(arc)[:, None] * heading, np.cos(arc)] + (0, -0.02, 0.04)
    positions = {
        "array": xyz,
        "frame": pd.DataFrame(xyz, index=frame.columns, columns=list("xyz"))[::-1],
        "dict": dict(zip(frame, xyz.tolist(), strict=True)),
    }[form]
    display = TreeDisplay.from_estimator(tree, positions=positions)
    assert_allclose(display.positions_, 0.09 * arc[:, None] * heading, atol=1e-12)


@pytest.mark.parametrize("thin_axis", [0, 1, 2])
def test_flat_positions_in_space_are_seen_from_the_front(tree, thin_axis):
    xy = noise(8, 2)
    display = TreeDisplay.from_estimator(tree, positions=np.insert(xy, thin_axis, 7, axis=1))
    assert_allclose(display.positions_, xy)


def test_positions_may_not_mix_two_and_three_dimensions(tree):
    with pytest.raises(ValueError, match=r"positions\['x7'\]"):
        TreeDisplay.from_estimator(tree, positions=[(0, 0, 0)] * 7 + [(0, 0)])


def test_positions_keep_their_shape(tree):
    xy = noise(8, 2) * (1, 3)
    assert y_over_x_scale(TreeDisplay.from_estimator(tree, positions=xy)) == pytest.approx(1)
    _, ax = plt.subplots(subplot_kw={"aspect": 1.5})
    on_a_map = TreeDisplay.from_estimator(tree, positions=xy, ax=ax)
    assert y_over_x_scale(on_a_map) == pytest.approx(1.5)


@pytest.mark.parametrize("scale", [(1, 0), (0, 1), (0, 0), (1e4, 1)])
def test_slivers_fill_the_axes(tree, scale):
    display = TreeDisplay.from_estimator(tree, positions=noise(8, 2) * scale, delays=True)
    display.figure_.canvas.draw()
    assert display.ax_.bbox.size.min() > 2 * display.figure_.dpi
