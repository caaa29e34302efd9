"""`predict_on` for frames: each task scores with the newest version in a checkpoint."""

from __future__ import annotations

import logging
import uuid
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

import pyarrow as pa

from streaming_glm.engines.spark import cluster
from streaming_glm.engines.spark.lineage import record_of
from streaming_glm.engines.spark.packing import arrow_schema
from streaming_glm.engines.spark.place import Place, place_of
from streaming_glm.engines.spark.scoring import Outputs, lightened, with_columns
from streaming_glm.errors import CheckpointError
from streaming_glm.scoring import columns_to_score
from streaming_glm.state import State
from streaming_glm.storage.checkpoint import Folder, Version, Versions

if TYPE_CHECKING:
    from streaming_glm.engines.spark import Location
    from streaming_glm.model import StreamingModel

log = logging.getLogger(__name__)

_checkpoints: WeakKeyDictionary[StreamingModel, Place] = WeakKeyDictionary()
# Scoring may start before training has a checkpoint. It then watches a folder for the address.
_signposts: WeakKeyDictionary[StreamingModel, Folder] = WeakKeyDictionary()
_ADDRESS = "checkpoint"


def announce(model: StreamingModel, place: Place) -> None:
    _checkpoints[model] = place
    if model in _signposts:
        _signposts[model].write(_ADDRESS, place.for_python.encode())


def predict_on(model: StreamingModel, stream: Any, checkpoint: Location | None) -> Any:
    own = model.current_state()
    if checkpoint is not None:
        folder = Folder(place_of(checkpoint, cluster.context_of(stream.sparkSession)).for_python)
        if not folder.exists():
            log.warning("%s does not exist yet; scoring waits for a model to appear in it.", folder)
            folder.create()
    elif model in _checkpoints and _is_stored(own):
        folder = Folder(_checkpoints[model].for_python)
    else:
        folder = _signposts.setdefault(model, Folder(cluster.scratch_path(uuid.uuid4().hex)))
        folder.create()
        folder.remove(_ADDRESS)
    source = Source(folder.location, folder is _signposts.get(model), lightened(own))
    if (state := source.newest().state).trained:
        columns_to_score(state, arrow_schema(stream)).require(stream.columns)
    outputs = Outputs.of(state)
    added = {**outputs.types, "model_version": pa.int64()}
    return with_columns(stream, partial(_scored, source, outputs), added)


def _scored(source: Source, outputs: Outputs, batch: pa.RecordBatch) -> list[pa.Array]:
    number, state = source.newest()
    version = pa.scalar(number if state.trained else None, pa.int64())
    return [*outputs(state, batch), pa.repeat(version, len(batch))]


def _is_stored(own: State) -> bool:
    """False if the object has learned more by itself since its query ended."""
    return record_of(own).get("batches") == own.n_batches


@dataclass(frozen=True)
class Source:
    location: str
    is_signpost: bool
    own: State  # It serves, as version 0, until there is a stored version.
    # Workers outlive queries, and a folder may be emptied and used again between two.
    key: str = field(default_factory=lambda: uuid.uuid4().hex)

    def newest(self) -> Version:
        versions = _versions(self.location, self.key)
        if not versions.folder.exists():
            raise CheckpointError(
                f"This executor cannot see {versions.folder}. Give predict_on a checkpoint= that "
                "every machine can read, such as a /Volumes path or a URI."
            )
        if self.is_signpost and (address := versions.folder.read(_ADDRESS)):
            versions = _versions(address.decode(), self.key)
        return versions.newest() or Version(0, self.own)


@lru_cache(maxsize=8)
def _versions(location: str, key: str) -> Versions:
    return Versions(location)
