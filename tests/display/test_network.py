from sktree import SpectralNetwork, TreeDisplay
from tests.helpers import ring


def test_junctions_and_loops_are_drawn_as_such(meters):
    network = SpectralNetwork().fit(meters)
    places = dict(zip(meters, [(0, 0), (0, 6), (8, 0), (8, 6), (9, 9)], strict=True))
    display = TreeDisplay.from_estimator(network, positions=places, groups=list("aabbb"))
    assert sorted(display.positions_[5:].round(9).tolist()) == [[2, 3], [6, 3]]
    assert [text.get_text() for text in display.texts_] == [*meters, "", ""]
    assert display.ax_.get_legend().get_texts()[-1].get_text() == "unrecorded junction"

    display = TreeDisplay.from_estimator(SpectralNetwork().fit(ring(8000)[0]))
    assert sum(dashes is not None for _, dashes in display.lines_.get_linestyles()) == 1
    assert display.ax_.get_legend().get_texts()[0].get_text() == "closes a loop"
    display.figure_.canvas.draw()
