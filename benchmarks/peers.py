"""One pass of each streaming peer, in its ordinary set-up, giving coefficients in our units."""

from pathlib import Path

import numpy as np
import pandas as pd
from river import linear_model, optim, preprocessing
from sklearn.linear_model import SGDClassifier, SGDRegressor
from sklearn.preprocessing import StandardScaler
from vowpalwabbit import Workspace

VOWPAL_LOSSES = {"gaussian": "squared", "binomial": "logistic", "poisson": "poisson"}


def scikit_learn_sgd(problem, size, passes=1, scale=True):
    """Returns the linear predictor. Without `scale`, the features must be standardised already."""
    is_logistic = problem.family.name == "binomial"
    model = SGDClassifier(loss="log_loss") if is_logistic else SGDRegressor()
    options, scaler = {"classes": [0, 1]} if is_logistic else {}, StandardScaler()
    for done in range(passes):
        for batch in problem.batches(size):
            if scale and not done:
                scaler.partial_fit(batch.X)
            model.partial_fit(scaler.transform(batch.X) if scale else batch.X, batch.y, **options)
    return lambda X: (scaler.transform(X) if scale else X) @ model.coef_.ravel() + model.intercept_


def river(problem, size, passes=1, by_row=True):
    """Row by row it learns far better, and by the batch far faster."""
    scaler, name = preprocessing.StandardScaler(), problem.family.name
    if name == "binomial":
        model = linear_model.LogisticRegression()
    elif name == "poisson":  # its default step overflows
        model = linear_model.LinearRegression(
            optim.SGD(1e-4), optim.losses.Poisson(), intercept_lr=1e-3
        )
    else:
        model = linear_model.LinearRegression()
    for done in range(passes):
        for batch in problem.batches(size):
            frame = pd.DataFrame(batch.X)
            if not done:
                scaler.learn_many(frame)
            scaled = scaler.transform_many(frame)
            if by_row:
                for row, label in zip(scaled.to_dict("records"), batch.y.tolist(), strict=True):
                    model.learn_one(row, label)
            else:
                model.learn_many(scaled, pd.Series(batch.y))
    weights = np.array([model.weights[at] for at in range(problem.X.shape[1])])
    return lambda X: scaler.transform_many(pd.DataFrame(X)).to_numpy() @ weights + model.intercept


class VowpalWabbit:
    """Reads from its own cache file, which is built beforehand and not timed."""

    def __init__(self, problem, folder):
        name, self.width = problem.family.name, problem.X.shape[1]
        labels = 2 * problem.y - 1 if name == "binomial" else problem.y
        text, cache = Path(folder) / "rows.vw", Path(folder) / "rows.cache"
        cache.unlink(missing_ok=True)
        bases = np.zeros(len(labels)) if problem.offset is None else problem.offset
        pattern = "%.9g 1 %.9g | " + " ".join(f"{at}:%.7g" for at in range(self.width))
        np.savetxt(text, np.column_stack([labels, bases, problem.X]), pattern)
        self.options = ["--quiet", "--holdout_off", "--cache_file", str(cache)]
        self.options += ["--loss_function", VOWPAL_LOSSES[name]]
        Workspace(arg_list=[*self.options, "--data", str(text)]).finish()

    def __call__(self, passes=1):
        model = Workspace(arg_list=[*self.options, "--passes", str(passes)])
        if not model.parser_ran:
            model.run_parser()
        weights = np.array([model.get_weight(at) for at in range(self.width)])
        intercept = model.get_weight(116060)  # its constant feature, at the default 18 bits
        model.finish()
        return lambda X: X @ weights + intercept
