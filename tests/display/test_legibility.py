"""Text and marks can be read: in the figure, against the background, and in sensible units."""

import io
from itertools import combinations

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_rgb
from numpy.testing import assert_allclose, assert_array_equal

from sktree import (
    ChowLiuSpectralTree,
    EdgeSpectraDisplay,
    LTITreeSimulator,
    RateMatrixDisplay,
    TreeDisplay,
)

DISPLAYS = [TreeDisplay, RateMatrixDisplay, EdgeSpectraDisplay]
DARK_STYLES = ["dark_background", {"figure.facecolor": "0.1", "axes.facecolor": "0.1"}]


def brightness(color):
    return np.mean(to_rgb(color))


def fit(labels, seed=0):
    X = LTITreeSimulator(len(labels), random_state=seed).sample(500, random_state=seed)
    return ChowLiuSpectralTree().fit(pd.DataFrame(X, columns=labels))


def is_within(box, outer):
    return (box.min >= outer.min).all() and (box.max <= outer.max).all()


@pytest.mark.parametrize("style", DARK_STYLES)
@pytest.mark.parametrize("Display", DISPLAYS)
def test_text_is_light_on_a_dark_background(tree, Display, style):
    with plt.style.context(style):
        display = Display.from_estimator(tree)
        display.figure_.canvas.draw()
    shown = [*getattr(display, "texts_", [])]
    for ax in display.figure_.axes:
        if ax.axison:
            shown += [ax.xaxis.label, ax.yaxis.label, *ax.get_xticklabels(), *ax.get_yticklabels()]
        if ax.get_legend():
            shown += ax.get_legend().get_texts()
    assert {brightness(text.get_color()) for text in shown} == {1}
    if Display is RateMatrixDisplay:
        assert brightness(display.im_.cmap(0.0)) < 0.1 < 0.9 < brightness(display.im_.cmap(1.0))


@pytest.mark.parametrize("style", [*DARK_STYLES, {"axes.facecolor": "0.1"}])
def test_strong_edges_are_the_lightest_on_a_dark_background(tree, style):
    with plt.style.context(style):
        display = TreeDisplay.from_estimator(tree)
        display.figure_.canvas.draw()
    shades = [brightness(color) for color in display.lines_.get_edgecolors()]
    assert shades == sorted(shades, reverse=True)
    assert shades[-1] > 0.4
    # With neither edges nor letters to show, only the halos could lighten the axes.
    for artist in display.lines_, display.nodes_, *display.arrows_:
        artist.remove()
    for text in display.texts_:
        text.set_color("black")
    display.figure_.canvas.draw()
    pixels = np.asarray(display.figure_.canvas.buffer_rgba())[::-1, :, :3]
    left, bottom, right, top = display.ax_.bbox.padded(-3).extents.astype(int)
    assert pixels[bottom:top, left:right].max() < 64


@pytest.mark.parametrize("layout", ["own", None, "constrained"])
@pytest.mark.parametrize(("n_nodes", "n_letters"), [(4, 20), (4, 150), (90, 12)])
def test_the_legend_of_the_spectra_fits(n_nodes, n_letters, layout):
    tree = fit([f"{k:W>{n_letters}}" for k in range(n_nodes)])
    axes = None if layout == "own" else plt.subplots(2, layout=layout)[1]
    display = EdgeSpectraDisplay.from_estimator(tree, tree.edge_table(), ax=axes)
    display.figure_.canvas.draw()
    legend = display.axes_[0].get_legend()
    assert is_within(legend.get_window_extent(), display.figure_.bbox)
    assert display.axes_[0].bbox.height > display.figure_.dpi
    *named, last = [text.get_text() for text in legend.get_texts()]
    assert len(named) == n_nodes - 2 or last == f"and {n_nodes - 1 - len(named)} more"


@pytest.mark.parametrize(
    ("fs", "unit", "nyquist"),
    [
        (None, "cycles per sample", 0.5),
        (48000, "kHz", 24),
        (500, "Hz", 250),
        (1 / 60, "cycles per minute", 0.5),
        (1 / 900, "cycles per hour", 2),
        (1 / 86400, "cycles per day", 0.5),
        (12 / (365.25 * 86400), "cycles per year", 6),
    ],
)
def test_frequencies_are_in_a_unit_that_suits_the_rate(X, fs, unit, nyquist):
    display = EdgeSpectraDisplay.from_estimator(ChowLiuSpectralTree(fs=fs).fit(X))
    assert display.axes_[1].get_xlabel() == f"frequency ({unit})"
    cycles_per_sample = display.spectra["frequency"].unique() / (fs or 1)
    assert_allclose(display.lines_[0].get_xdata(), 2 * nyquist * cycles_per_sample)
    assert_allclose(
        display.axes_[1].collections[0].get_offsets()[:, 0], 2 * nyquist * cycles_per_sample
    )


@pytest.mark.parametrize("n_drawn", [1, 2])
def test_ticks_stay_plain_on_shared_axes_and_when_made_again(n_drawn):
    labels = ["$a_$", r"$\oops$", r"\$b", "_c"]
    figure, axes = plt.subplots(1, 2, sharex=True, sharey=True, layout="constrained")
    for ax in axes[:n_drawn]:
        display = RateMatrixDisplay.from_estimator(fit(labels), ax=ax)
    figure.canvas.draw()
    for ax in axes:
        ax.tick_params(reset=True, labeltop=True, labelright=True)
    figure.set_size_inches(9, 5)
    figure.savefig(io.BytesIO(), format="svg", bbox_inches="tight")
    for ax in axes:
        for tick, node in zip(ax.xaxis.get_major_ticks(), display.order_, strict=True):
            assert tick.label1.get_text() == labels[node]
            assert not tick.label1.get_parse_math()


def test_matrices_on_shared_axes_agree_with_their_labels():
    trees = [fit(list("abcdefg"), seed) for seed in (0, 1)]
    alone = [list(RateMatrixDisplay.from_estimator(tree).order_) for tree in trees]
    assert alone[0] != alone[1]
    _, axes = plt.subplots(1, 2, sharex=True, sharey=True)
    for tree, ax in zip(trees, axes, strict=True):
        assert_array_equal(RateMatrixDisplay.from_estimator(tree, ax=ax).order_, alone[0])


@pytest.mark.parametrize("Display", DISPLAYS)
def test_nothing_is_clipped(Display):
    figure = Display.from_estimator(fit([f"pressure gauge {k}" for k in range(30)])).figure_
    figure.canvas.draw()
    assert is_within(figure.get_tightbbox(), figure.bbox_inches)


def test_crowded_labels_do_not_collide():
    xy = np.r_[0.02 * np.c_[range(8), np.arange(8) % 2], [(-1, -1), (1, 1)]]
    display = TreeDisplay.from_estimator(fit([f"gauge {k}" for k in range(10)]), positions=xy)
    display.figure_.canvas.draw()
    boxes = [plt.Text.get_window_extent(text) for text in display.texts_]
    assert not any(first.overlaps(second) for first, second in combinations(boxes, 2))
