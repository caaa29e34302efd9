"""Keeps a second job off a checkpoint on a local disk. Elsewhere Spark's own log catches it."""

import os
from contextlib import AbstractContextManager, nullcontext

from streaming_glm.engines.spark.place import Place
from streaming_glm.errors import CheckpointError
from streaming_glm.storage.lock import locked


def alone_on(place: Place) -> AbstractContextManager[None]:
    if not place.is_on_disk:
        return nullcontext()
    os.makedirs(folder := place.for_python, exist_ok=True)
    refusal = f"Another job is using the checkpoint {folder}. Stop it, or choose another folder."
    return locked(folder, CheckpointError(refusal))
