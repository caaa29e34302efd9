"""The errors that a user can cause. Each message names the cause and the remedy."""


class StreamingGLMError(Exception):
    """The base of every error that this package raises on purpose."""


class SettingsError(StreamingGLMError, ValueError):
    """A parameter is invalid, or does not fit the stored model."""


class DataError(StreamingGLMError, ValueError):
    """The rows cannot be learned or scored as they are."""


class DivergenceError(StreamingGLMError, ValueError):
    """Gradient descent ran away; the model is as it was before the batch."""


class StorageError(StreamingGLMError, ValueError):
    """A model cannot be written, or what was read is not a whole model."""


class CheckpointError(StorageError):
    """Going on from this checkpoint could lose rows or count them twice."""
