"""What a fit has learned about preparing its channels, applied to other rows of them."""

from __future__ import annotations

from dataclasses import dataclass

from .._conditioning.conditioner import Conditioner, RobustConditioner, hold_if_small
from .._data.nodes import Nodes
from .._data.pauses import inspect
from .._data.recording import Recording
from .._data.source import Source
from .._data.survey import Survey
from .._utils.workers import Workers
from .drivers.removal import Drivers
from .neighbour_fill import Neighbours, fill_from
from .search import Outcome


@dataclass(frozen=True)
class Preparation:
    """The columns in use, their conditioner, the edges that fill their gaps, and their drivers."""

    nodes: Nodes
    conditioner: Conditioner
    neighbours: Neighbours | None
    drivers: Drivers | None

    @classmethod
    def of(cls, nodes: Nodes, outcome: Outcome) -> Preparation:
        """Keep all of a search that new data need."""
        return cls(nodes, outcome.conditioner.for_new_data(), outcome.neighbours, outcome.drivers)

    def survey(self, source: Source, workers: Workers) -> Survey:
        """Survey new data as the training data were."""
        return inspect(source, workers, drop_stalls=self.conditioner.drops_stalls)

    def adapted(
        self, survey: Survey, workers: Workers, *, own_offsets: bool = False
    ) -> Conditioner:
        """Return the conditioner of surveyed data, with their own faults and fills."""
        conditioner, recording = self.conditioner, survey.view_of(self.nodes)
        if own_offsets:
            conditioner = conditioner.centered_on(survey, recording)
        conditioner = conditioner.adapted_to(survey, recording, workers)
        return self.with_fills(conditioner, recording, workers)

    def with_fills(
        self, conditioner: Conditioner, recording: Recording, workers: Workers
    ) -> Conditioner:
        """Return the conditioner of a recording with any gaps filled from the neighbours."""
        if self.neighbours is None or not conditioner.apply(recording).gappy:
            return conditioner
        assert isinstance(conditioner, RobustConditioner)
        return conditioner.with_fills(fill_from(self.neighbours, conditioner, recording, workers))

    def apply(self, conditioner: Conditioner, survey: Survey, workers: Workers) -> Recording:
        """Condition surveyed data with their own conditioner, and take the drivers out."""
        recording = hold_if_small(conditioner.apply(survey.view_of(self.nodes)), workers)
        if self.drivers is None:
            return recording
        return hold_if_small(self.drivers.remove(recording, workers), workers)
