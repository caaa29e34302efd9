"""The Parquet files of the file and MPI benchmarks."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from tests.core.real_data import flights_path

LABELS = {"gaussian": "amount", "binomial": "flag", "poisson": "count"}
FLIGHT_NUMBERS = ["dep_delay", "distance", "air_time", "sched_dep_time", "sched_arr_time"]
FLIGHT_NUMBERS += ["month", "day"]
FLIGHT_CATEGORIES = ["carrier", "origin", "dest"]


def generated(path, rows, width=50):
    """Correlated normal features, half of which matter. Returns their names."""
    random = np.random.default_rng(0)
    names = [f"x{index}" for index in range(width)]
    coefficients = random.normal(size=width) * (np.arange(width) % 2) / np.sqrt(width)
    schema = pa.schema(dict.fromkeys([*names, *LABELS.values()], pa.float64()))
    with pq.ParquetWriter(path, schema, use_dictionary=False) as writer:
        for start in range(0, rows, 1 << 20):
            count = min(1 << 20, rows - start)
            columns = random.normal(size=(width, count)) + 0.5 * random.normal(size=count)
            eta = coefficients @ columns
            labels = [
                eta + random.normal(size=count),
                random.logistic(size=count) < eta,
                random.poisson(np.exp(eta)),
            ]
            writer.write_table(pa.table([*columns, *np.array(labels)], schema=schema))
    return names


def flights(path):
    """New York's 2013 flights: minutes of arrival delay, 15 or more, and whole quarter hours."""
    source = flights_path()
    frame = pd.read_csv(source).dropna(subset=[*FLIGHT_NUMBERS, "arr_delay"])
    delay = frame.arr_delay
    frame = frame[FLIGHT_NUMBERS + FLIGHT_CATEGORIES].assign(
        amount=delay, flag=(delay >= 15) * 1.0, count=delay.clip(lower=0) // 15
    )
    frame.to_parquet(path, index=False)
