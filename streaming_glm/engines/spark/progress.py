"""Takes each micro-batch of a Structured Streaming query into the model exactly once.

Spark repeats its last batch after a crash, and no other. So the model is stored before Spark
commits, with the query's id and the batch's number inside the same file.
"""

from __future__ import annotations

from collections.abc import Callable

from streaming_glm.engines.spark.journal import Journal
from streaming_glm.engines.spark.lineage import noting, record_of, starting_state
from streaming_glm.engines.spark.place import Place
from streaming_glm.errors import CheckpointError
from streaming_glm.state import State
from streaming_glm.storage import format
from streaming_glm.storage.checkpoint import Versions

Report = Callable[[State], None]


class Progress:
    def __init__(self, place: Place, own: State) -> None:
        self.place = place
        self.versions = Versions(place.for_python)
        self.journal = Journal(self.versions.folder)
        self._own = own
        self.start = self._starting_state()

    @property
    def state(self) -> State:
        newest = self.versions.newest()
        return newest.state if newest else self.start

    def begin(self) -> None:
        """Checks that the two halves agree, and stores a seed or a changed penalty."""
        self.start = start = self._starting_state()
        planned, committed = self.journal.last_planned(), self.journal.last_committed()
        upcoming = planned + 1 if committed >= planned else planned
        self._check(start, self.journal.query_id(), upcoming, planned)
        self.journal.remove_stray_checksums()
        self.versions.remove_fragments()
        newest = self.versions.newest()
        if format.encode(start) != format.encode(newest.state) if newest else start.trained:
            self.versions.add(start)

    def advance(self, batch: int, learn: Callable[[State], State], report: Report | None) -> bool:
        """Learns, stores and reports a batch. False means that the model has it already."""
        state, query = self.state, self.journal.query_id()
        if query is None:
            raise self.out_of_sight()
        self._check(state, query, batch, batch)
        if batch == record_of(state)["batch"]:
            return False
        after = self.versions.add(noting(learn(state), query=query, batch=batch)).state
        if report and after.n_batches > state.n_batches:
            report(after)
        return True

    def out_of_sight(self) -> CheckpointError:
        return CheckpointError(
            f"Python cannot see Spark's files in {self.versions.folder}/spark. They were deleted, "
            "or Spark runs on another machine: use a /Volumes path or a URI that both can reach."
        )

    def _starting_state(self) -> State:
        newest = self.versions.newest()
        return starting_state(self._own, newest and newest.state, self.versions.folder)

    def _check(self, state: State, query: str | None, upcoming: int, planned: int) -> None:
        record, folder = record_of(state), self.versions.folder
        if record.get("time") is not None:
            raise CheckpointError(f"{folder} is a DStream's checkpoint. Use another folder.")
        learned = -1 if record.get("batch") is None else record["batch"]
        if learned >= 0 and (query != record["query"] or planned < learned):
            raise CheckpointError(
                f"The model in {folder}/model has learned up to batch {learned}, but Spark's "
                f"record of that in {folder}/spark is missing or is another query's, so rows "
                "would be counted twice. Restore spark/; or delete the whole folder to learn from "
                "the start; or load the model and give it a new checkpoint and only new rows."
            )
        if upcoming > learned + 1:
            raise CheckpointError(self._gap(learned + 1, upcoming - 1))

    def _gap(self, first: int, last: int) -> str:
        folder = self.versions.folder
        batches = f"batch {last}" if first == last else f"batches {first} to {last}"
        cause = " and ".join(self.versions.damaged) or "the newest file of model/"
        problem = "cannot be read" if self.versions.damaged else "is missing"
        replay = (
            f"or, if the source still has the rows, delete spark/commits/{last} and any "
            f"spark/offsets/{last + 1} to have Spark repeat that batch; "
        )
        return (
            f"Spark has finished {batches} in {folder}, but no stored model has learned "
            f"{'it' if first == last else 'them'}: {cause} {problem}, so rows would be lost. "
            f"Restore model/; {replay if first == last else ''}or delete the whole folder to "
            "learn from the start."
        )
