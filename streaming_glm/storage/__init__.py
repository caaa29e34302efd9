"""Models on disk or in an object store."""

from __future__ import annotations

from contextlib import nullcontext
from typing import TYPE_CHECKING

from streaming_glm.errors import StorageError
from streaming_glm.storage import places
from streaming_glm.storage.lock import locked

if TYPE_CHECKING:
    from streaming_glm.state import State


def save(state: State, location: places.Location) -> None:
    from streaming_glm.storage.format import encode

    places.write(location, encode(state))


def replace(earlier: State, state: State, location: places.Location) -> None:
    """Saves over the file that `earlier` came from, unless someone else has done so since."""
    from streaming_glm.storage.format import encode

    refusal = StorageError(
        f"Another run changed {places.shown(location)} while this one was learning, so this one "
        "stored nothing. Run it again."
    )
    system, path = places.resolve(location)
    with locked(path, refusal) if system.type_name == "local" else nullcontext():
        if encode(load(location)) != encode(earlier):
            raise refusal
        save(state, location)


def load(location: places.Location) -> State:
    """A model file, or the newest model in a checkpoint folder."""
    from streaming_glm.storage.format import decode

    if places.is_folder(location):
        from streaming_glm.storage.checkpoint import newest_state

        return newest_state(str(location))
    data = places.read(location)
    try:
        return decode(data)
    except StorageError as error:
        raise type(error)(f"{places.shown(location)}: {error}") from None
