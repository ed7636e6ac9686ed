"""
Compare two conditions by permuting trials
==========================================

Two trees fitted to noisy data nearly always differ a little. Is the difference more than chance?
If the conditions were alike, their trials could be swapped freely, so swap them and see.
"""

import matplotlib.pyplot as plt
import numpy as np

from sktree import ChowLiuSpectralTree, LTITreeSimulator, TreeDisplay, tree_metrics

rng = np.random.default_rng(0)
wiring = {
    "rest": [(0, 1), (1, 2), (2, 3), (3, 4), (4, 5), (5, 6), (6, 7), (7, 8), (8, 9)],
    "task": [(0, 1), (1, 2), (2, 3), (3, 4), (3, 5), (3, 6), (3, 7), (7, 8), (3, 9)],
}
networks = [
    LTITreeSimulator(filters=dict.fromkeys(e, ([0, 0.5, 0.3], [1]))) for e in wiring.values()
]
trials = np.array([n.sample(200, random_state=rng) for n in networks for _ in range(20)])
task = np.arange(40) >= 20


# %%
# A 3-D array is (trial, time, channel). The segment length is fixed, so that all fits compare.
def compare(in_task):
    trees = [ChowLiuSpectralTree(32).fit(trials[chosen]) for chosen in (~in_task, in_task)]
    return trees, abs(trees[1].mi_rates_ - trees[0].mi_rates_)


trees, change = compare(task)
_, axes = plt.subplots(1, 2, figsize=(10, 3.5), layout="constrained")
for name, tree, ax in zip(wiring, trees, axes, strict=True):
    TreeDisplay.from_estimator(tree, ax=ax).ax_.set_title(name)
    print(name, {key: round(value, 2) for key, value in tree_metrics(tree.edges_).items()})

# %%
# Comparing each pair's change with the largest change under permutation corrects for testing
# all pairs at once.
by_chance = np.array([compare(rng.permutation(task))[1].max() for _ in range(199)])
p_values = (1 + np.sum(by_chance >= change[..., None], axis=-1)) / 200
print("Pairs that changed:", np.argwhere(np.triu(p_values <= 0.01)).tolist())

_, ax = plt.subplots(figsize=(6, 2.5), layout="constrained")
ax.hist(by_chance, color="gray", label="permuted")
ax.axvline(change.max(), label="observed")
ax.set_xlabel("largest change in a rate (nats per sample)")
ax.legend()
plt.show()
