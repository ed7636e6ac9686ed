"""Describe a network's edges in the user's labels and units."""

from __future__ import annotations

import numpy as np
import pandas as pd

from .._conditioning.faults.record import Reason
from .._graph.rivals import replacements
from .._inference.delays import delays
from .._spectra.lags import responses, unwhitened_coherency
from .._structure.network import DirectedNetwork, Network, UndirectedNetwork
from .._utils.arrays import Bools, Floats, Ints


def undirected_table(network: UndirectedNetwork) -> pd.DataFrame:
    """Return one row an edge."""
    coherency = unwhitened_coherency(network.spectra, network.filters, network.plan)
    delay, error = delays(coherency, network.spectra.count, network.plan)
    source, target = _leader_first(network.edges.pairs, backward=delay < 0).T

    # An edge without a rival gets -1, and so the entry that is appended.
    rivals = network.rivals.keep(network.rivals.weights > 0)
    rival = replacements(network.edges.pairs, rivals.pairs, len(network.nodes.channels))
    first, second = rivals.pairs.T
    rival_names = [*zip(network.labels(first), network.labels(second), strict=True), None]
    rival_rates = np.append(rivals.weights, 0)
    table = pd.DataFrame(
        {
            "source": network.labels(source),
            "target": network.labels(target),
            "mi_rate": network.rates,
            "p_value": network.p_values(),
            "margin": network.rates - rival_rates[rival],
            "runner_up": pd.Series([rival_names[number] for number in rival], dtype=object),
            "delay": abs(delay) * network.step,
            "delay_se": error * network.step,
        }
    )
    return _with_unit(table, "delay", network.time_unit)


def spectra_table(network: UndirectedNetwork) -> pd.DataFrame:
    """Return one row for each edge and frequency."""
    spectra, plan = network.spectra, network.plan
    coherency = unwhitened_coherency(spectra, network.filters, plan)
    n_frequencies, n_edges = coherency.shape
    backward = delays(coherency, spectra.count, plan).delay < 0
    source, target = _leader_first(network.edges.pairs, backward).repeat(n_frequencies, axis=0).T

    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        first_gain, second_gain = (abs(responses(end, plan)) for end in network.filters)
        ratio = np.sqrt(spectra.second_power / spectra.first_power) * first_gain / second_gain
        gain = abs(coherency) * np.where(backward, 1 / ratio, ratio)
    phase = np.angle(np.where(backward, coherency.conj(), coherency))
    coherence = np.minimum(abs(coherency) ** 2, 1)
    table = pd.DataFrame(
        {
            "source": network.labels(source),
            "target": network.labels(target),
            "frequency": np.tile(plan.frequencies / network.step, n_edges),
            "coherence": coherence.T.ravel(),
            "gain": gain.T.ravel(),
            "phase": phase.T.ravel(),
        }
    )
    return _with_unit(table, "frequency", network.frequency_unit)


def directed_table(network: DirectedNetwork) -> pd.DataFrame:
    """Return one row an arc."""
    parents, children = network.edges.pairs.T
    table = pd.DataFrame(
        {
            "source": network.labels(parents),
            "target": network.labels(children),
            "information_rate": network.rates,
            "delay": network.lags * network.step,
            "direction_confidence": network.confidence,
        }
    )
    return _with_unit(table, "delay", network.time_unit)


def channel_table(network: Network) -> pd.DataFrame:
    """Return one row for each column of the input."""
    account = network.account
    changes = {"logarithm": account.logarithm, "gain": account.gain, "floor": account.floor}
    columns = range(len(account.missing))
    table = pd.DataFrame(
        {
            "missing": account.missing,
            "set_aside": account.set_aside.sum(axis=1),
            "reason": [_reasons(shares) for shares in account.set_aside],
            "cycle": account.period * network.step,
            "changes": [", ".join(name for name in changes if changes[name][k]) for k in columns],
        },
        index=network.nodes.labels.rename("channel"),
    )
    return _with_unit(table, "cycle", network.time_unit)


def _with_unit(table: pd.DataFrame, quantity: str, unit: str) -> pd.DataFrame:
    """Show the unit in the table's corner when it is printed, and keep it in `attrs` for code."""
    table.columns.name = f"{quantity} in {unit}"
    table.attrs[f"{quantity}_unit"] = unit
    return table


def _reasons(shares: Floats) -> str:
    """Name the reasons that have a share, the largest first."""
    order = np.argsort(-shares, kind="stable")[: np.count_nonzero(shares)]
    return ", ".join(Reason(number + 1).name.lower() for number in order)


def _leader_first(pairs: Ints, backward: Bools) -> Ints:
    return np.where(backward[:, None], pairs[:, ::-1], pairs)
