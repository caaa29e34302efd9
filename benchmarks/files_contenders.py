"""Each way from a Parquet file to a model. Imports are late, so a process pays only for its own."""

import json
import sys
from typing import NamedTuple


class Problem(NamedTuple):
    path: str
    numbers: list
    categories: list
    label: str
    family: str
    alpha: float
    l1_ratio: float

    def table(self):
        import pyarrow.parquet as pq

        columns = [*self.numbers, *self.categories, self.label]
        return pq.read_table(self.path, columns=columns, read_dictionary=self.categories)

    def frame(self):
        frame = self.table().to_pandas()
        for name in self.categories:
            frame[name] = frame[name].cat.reorder_categories(sorted(frame[name].cat.categories))
        return frame, frame.pop(self.label).to_numpy()

    def dense(self):
        import pandas as pd

        frame, y = self.frame()
        return (pd.get_dummies(frame) if self.categories else frame).to_numpy(float), y


def library(problem):
    from streaming_glm import StreamingGLM

    model = StreamingGLM(problem.family, problem.alpha, problem.l1_ratio, label=problem.label)
    model.fit(problem.table())
    return model.intercept_, model.coef_


def command(problem):
    from streaming_glm.cli.main import main

    flags = f"--family {problem.family} --alpha {problem.alpha} --l1-ratio {problem.l1_ratio}"
    flags += f" --label {problem.label} --features {','.join(problem.numbers + problem.categories)}"
    places = ["--input", problem.path, "--model", f"{problem.path}.glm"]
    assert main(["fit", "--quiet", *places, *flags.split()]) == 0


def glum(problem, tolerance):
    from glum import GeneralizedLinearRegressor

    model = GeneralizedLinearRegressor(
        family=problem.family.replace("gaussian", "normal"),
        alpha=problem.alpha,
        l1_ratio=problem.l1_ratio,
        gradient_tol=tolerance,
    ).fit(*problem.frame())
    return model.intercept_, model.coef_


def scikit_learn(problem, tolerance, solver="newton-cholesky"):
    from sklearn import linear_model

    X, y = problem.dense()
    strength, options = problem.alpha * len(y), {"tol": tolerance, "max_iter": 10_000}
    if problem.family == "binomial":
        model = linear_model.LogisticRegression(C=1 / strength, solver=solver, **options)
    elif problem.family == "poisson":
        model = linear_model.PoissonRegressor(alpha=problem.alpha, solver=solver, **options)
    elif problem.l1_ratio:
        model = linear_model.Lasso(problem.alpha, precompute=True, **options)
    else:
        model = linear_model.Ridge(strength, solver="cholesky")
    model.fit(X, y)
    return model.intercept_, model.coef_.ravel()


if __name__ == "__main__":
    name, fields, *more = json.loads(sys.argv[1])
    globals()[name](Problem(*fields), *more)
