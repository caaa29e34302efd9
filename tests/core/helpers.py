import numpy as np

from streaming_glm.families import (
    Binomial,
    Gamma,
    Gaussian,
    InverseGaussian,
    NegativeBinomial,
    Poisson,
    Tweedie,
)

FAMILIES = [
    Gaussian(),
    Gaussian("log"),
    Binomial(),
    Binomial("probit"),
    Binomial("cloglog"),
    Poisson(),
    Poisson("sqrt"),
    Gamma(),
    Gamma("inverse"),
    InverseGaussian(),
    Tweedie(1.5),
    NegativeBinomial(0.5),
]


def column(values):
    return np.asarray(values, dtype=float).reshape(-1, 1)


def everything(model):
    return np.append(model.intercept_, model.coef_)


def streamed(model, X, y, size, **per_row):
    for start in range(0, len(y), size):
        rows = slice(start, start + size)
        model.partial_fit(X[rows], y[rows], **{name: v[rows] for name, v in per_row.items()})
    return model


def simulated(family, rows=2000, seed=0, width=4):
    """Features of mild scale, and labels from the family with a last coefficient of zero."""
    random = np.random.default_rng(seed)
    X = random.uniform(-1, 1, (rows, width))
    slopes = np.append(np.linspace(0.5, -0.3, width - 1), 0)
    mean = family.link.mean((2.0 if family.link.power else 0.3) + X @ slopes)
    labels = {
        "gaussian": lambda: random.normal(mean, 0.3),
        "binomial": lambda: random.binomial(1, mean),
        "poisson": lambda: random.poisson(mean),
        "gamma": lambda: random.gamma(4, mean / 4),
        "inverse_gaussian": lambda: random.wald(mean, 6),
        "tweedie": lambda: random.gamma(random.poisson(mean), 1),
        "negative_binomial": lambda: random.poisson(random.gamma(2, mean / 2)),
    }
    return X, labels[family.name]().astype(float)
