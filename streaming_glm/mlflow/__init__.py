"""MLflow: metrics for each batch, and models that `mlflow.pyfunc` loads."""

from importlib.util import find_spec

if find_spec("mlflow") is None:
    raise ModuleNotFoundError(
        'streaming_glm.mlflow needs MLflow: run `pip install ".[mlflow]"` in the project.',
        name="mlflow",
    )

from streaming_glm.mlflow.batch_logger import BatchLogger
from streaming_glm.mlflow.flavor import load_model, log_model, save_model

__all__ = ["BatchLogger", "load_model", "log_model", "save_model"]
