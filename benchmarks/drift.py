"""Test-then-train log loss on two drifting streams, beside River."""

from pathlib import Path

import numpy as np
import pandas as pd
from river import linear_model, preprocessing
from sklearn.metrics import log_loss

from benchmarks.report import publish
from streaming_glm import StreamingGLM

BATCH, HALF_LIFE = 48, 500
DATA = Path(__file__).parents[2] / "shared" / "data"
METHOD = f"""
Each batch of {BATCH} rows is predicted, then learned; the first is not scored. Ours is
`StreamingGLM("binomial", half_life={HALF_LIFE})` on the unscaled columns, and River's is its
`StandardScaler` and `LogisticRegression` with their defaults, learning row by row, which suits it
far better than one step a batch. Elec2 is from Harries (1999) and the
weather from Elwell and Polikar (2011), both as in scikit-multiflow's streaming-datasets. Lower is
better.
"""


def prequential_log_loss(frame, predict, learn):
    X, y, chances = frame.iloc[:, :-1], frame.iloc[:, -1], []
    for start in range(0, len(frame), BATCH):
        rows = slice(start, start + BATCH)
        if start:
            chances.append(np.asarray(predict(X[rows])))
        learn(X[rows], y[rows])
    return log_loss(y[BATCH:], np.concatenate(chances))


def our_log_loss(frame):
    model = StreamingGLM("binomial", half_life=HALF_LIFE)
    return prequential_log_loss(frame, model.predict, model.partial_fit)


def river_log_loss(frame):
    model = preprocessing.StandardScaler() | linear_model.LogisticRegression()

    def predict(X):
        return [model.predict_proba_one(row)[True] for row in X.to_dict("records")]

    def learn(X, y):
        for row, label in zip(X.to_dict("records"), y, strict=True):
            model.learn_one(row, bool(label))

    return prequential_log_loss(frame, predict, learn)


def main():
    rows = []
    for name, title in (("elec", "Elec2"), ("weather", "Weather")):
        frame = pd.read_csv(DATA / f"{name}.csv.gz")
        rows.append({"Stream": title, "Ours": our_log_loss(frame), "River": river_log_loss(frame)})
    publish("drift", "Log loss under drift", METHOD, rows)


if __name__ == "__main__":
    main()
