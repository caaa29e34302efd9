"""What every solver does."""

from abc import ABC, abstractmethod
from collections.abc import Callable

from streaming_glm.design.columns import Columns
from streaming_glm.settings import Settings
from streaming_glm.solvers.passes import Passes
from streaming_glm.state import Estimate

OnPass = Callable[[Estimate], None]


class Solver(ABC):
    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    @abstractmethod
    def update(self, passes: Passes, before: Estimate | None) -> Estimate | None:
        """Learns one more batch, which its first pass scores. Returns `before` if it is empty."""

    @abstractmethod
    def fit(self, passes: Passes, resume: Estimate | None, on_pass: OnPass) -> Estimate | None:
        """Learns these rows alone, to convergence. `resume` is an estimate that `on_pass` got."""

    @abstractmethod
    def resolve(self, columns: Columns, before: Estimate) -> Estimate:
        """The estimate under a changed penalty, without new rows."""
