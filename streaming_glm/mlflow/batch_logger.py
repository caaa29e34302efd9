"""An `on_batch` callback that logs each batch to an MLflow run."""

from __future__ import annotations

import logging
from math import isfinite
from numbers import Real
from time import time
from typing import TYPE_CHECKING, Any

import mlflow
from mlflow.entities import Metric

from streaming_glm.errors import SettingsError

if TYPE_CHECKING:
    from streaming_glm.model import StreamingModel

log = logging.getLogger(__name__)


class BatchLogger:
    """Logs a batch's record as metrics, with the batch's number as the step.

    The run and the store are fixed now, because Spark calls from another thread or process, where
    no run is active.
    """

    def __init__(self, run_id: str | None = None, prefix: str = "") -> None:
        if run_id is None:
            if (run := mlflow.active_run()) is None:
                raise SettingsError(
                    "No MLflow run is active. Call mlflow.start_run() first, or give run_id=."
                )
            run_id = run.info.run_id
        self.run_id, self.prefix, self.tracking_uri = run_id, prefix, mlflow.get_tracking_uri()
        mlflow.MlflowClient(self.tracking_uri).get_run(run_id)  # A wrong id fails here, and loudly.

    def __call__(self, model: StreamingModel, record: dict[str, Any]) -> None:
        now, step = int(1000 * time()), record["batch"]
        metrics = [
            Metric(self.prefix + name, float(value), now, step)
            for name, value in record.items()
            if name != "batch" and isinstance(value, Real) and isfinite(value)
        ]
        try:
            mlflow.MlflowClient(self.tracking_uri).log_batch(self.run_id, metrics)
        except Exception as error:  # A tracking server that is down must not stop the learning.
            log.warning("Batch %d was not logged to MLflow: %s", step, error)
