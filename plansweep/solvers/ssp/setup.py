"""What a learning method is given at the start of a trial."""

from typing import Any, NamedTuple

from plansweep.problems.ssp.model import SspModel
from plansweep.solvers.records import Recorder
from plansweep.solvers.ssp.oracle import Graph
from plansweep.solvers.ssp.tables import SspTables
from plansweep.solvers.stream import Stream


class LearnerSetup(NamedTuple):
    """What a method is given to start a learner. It reports its work to `counters`.

    Attributes:
        stream: The learner's own random numbers, apart from the environment's.
        record: `record(name, value)` keeps a metric of the learner's own for the current episode.
    """

    model: SspModel
    tables: SspTables
    graph: Graph
    episodes: int
    seed: int
    counters: Any
    stream: Stream
    record: Recorder
