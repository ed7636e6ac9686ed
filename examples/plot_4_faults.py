"""
Find who drives whom, and where a fault lies
============================================

:class:`~sktree.DirectedLTITree` learns each edge's direction and filter. Once fitted on normal
data, it shows when, and at which node, new data stop following them.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy import signal

from sktree import DirectedLTITree, LTITreeSimulator, TreeDisplay

network = LTITreeSimulator(10, filters="resonant", snr=3, random_state=1)
tree = DirectedLTITree().set_output(transform="pandas").fit(network.sample(3000, as_frame=True))
print(tree.edge_table().round(3))
TreeDisplay.from_estimator(tree)

# %%
# The fitted filters have the form that :func:`scipy.signal.lfilter` takes.
parent, child = network.edges[3].tolist()
impulse = signal.unit_impulse(40)
_, ax = plt.subplots(figsize=(6, 2.5), layout="constrained")
ax.plot(signal.lfilter(*network.filters[parent, child], impulse), color="gray", label="true")
ax.plot(signal.lfilter(*tree.filters_[parent, child], impulse), "o", label="fitted")
ax.set(xlabel="lag", title=f"Impulse response from x{parent} to x{child}")
ax.legend()

# %%
# Now that edge is cut, halfway through a recording. Only its child stops being predictable: the
# nodes further down still follow their own parents.
later = pd.DataFrame(np.random.default_rng(0).standard_normal((2000, 10))).add_prefix("x")
for (i, j), (b, a) in network.filters.items():
    connected = np.arange(2000) < (1000 if j == child else 2000)
    later[f"x{j}"] += connected * signal.lfilter(b, a, later[f"x{i}"])

errors = tree.transform(later)
print("The largest error is at", errors.std().idxmax())

_, (top, bottom) = plt.subplots(2, sharex=True, figsize=(7, 4.5), layout="constrained")
top.plot(pd.Series(tree.score_samples(later)).rolling(50).mean())
top.set_ylabel("log-likelihood")
image = bottom.imshow(
    errors.rolling(50).std().T, aspect="auto", interpolation="none", cmap="Oranges"
)
bottom.set_yticks(np.arange(10), errors.columns)
bottom.set_xlabel("row")
plt.colorbar(image, label="error")
plt.show()
