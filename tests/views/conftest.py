import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

from streaming_glm import StreamingGLM

matplotlib.use("agg")

# Each means something to HTML, to matplotlib or to a terminal.
LEVELS = ["$5 to $10", "$\\frac{$", "<b>bold</b> & co", "<script>alert(1)</script>", "東京"]
AWKWARD = ["_private", *(f"kind[{level}]" for level in LEVELS)]


@pytest.fixture(autouse=True)
def no_figure_outlives_its_test():
    yield
    pyplot.close("all")


def batches(count=6, rows=200):
    random = np.random.default_rng(0)
    for _ in range(count):
        frame = pd.DataFrame({"x": random.normal(size=rows), "z": random.normal(size=rows)})
        yield frame.assign(label=3 + 2 * frame.x - frame.z + random.normal(size=rows))


def streamed(frames, **parameters):
    model = StreamingGLM(**parameters)
    for frame in frames:
        model.partial_fit(frame)
    return model


@pytest.fixture(scope="session")
def line():
    return streamed(batches())


@pytest.fixture(scope="session")
def awkward():
    def spoiled(frame):
        frame = frame.rename(columns={"x": "_private", "z": "<i>z</i>"})
        frame.loc[:9, "<i>z</i>"] = np.nan
        return frame.assign(kind=np.resize([*LEVELS, "bell\a"], len(frame)))

    return streamed(map(spoiled, batches()), alpha=[1.0, 0.1, 0.01], on_bad_rows="skip")
