import matplotlib.pyplot as plt
import pytest

from sktree import ChowLiuSpectralTree


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture
def tree(frame):
    return ChowLiuSpectralTree().fit(frame)
