"""
Real data: what moves together in an economy
============================================

Fifty years of quarterly figures for the United States, which statsmodels ships. They are in the
public domain, and come from the Federal Reserve Bank of St. Louis and the Bureau of Labor
Statistics. The series trend, have different units and are only 203 rows long.
"""

import matplotlib.pyplot as plt
from statsmodels.datasets import macrodata

from sktree import ChowLiuSpectralTree, TreeDisplay, edge_support

names = {
    "realgdp": "GDP",
    "realcons": "consumption",
    "realinv": "investment",
    "realgovt": "federal spending",
    "realdpi": "disposable income",
    "unemp": "unemployment",
    "cpi": "prices",
    "m1": "money supply",
    "tbilrate": "interest rate",
    "pop": "population",
}
frame = macrodata.load_pandas().data[list(names)].rename(columns=names)

tree = ChowLiuSpectralTree().fit(frame)
TreeDisplay.from_estimator(tree)

# %%
# A spanning tree joins everything, whether the data justify it or not. The p-value says which
# pairs depend on each other at all, and the support how surely they are neighbours. With so few
# rows, only the core around GDP stands. An economy is no tree, so read even that as a summary.
table = tree.edge_table(support=edge_support(tree, frame, random_state=0))
print(table[["source", "target", "mi_rate", "p_value", "support"]].round(3).to_string())
plt.show()
