import numpy as np
import pytest
from glum import GeneralizedLinearRegressor
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.linear_model import ElasticNet, lars_path
from sklearn.preprocessing import PolynomialFeatures

from streaming_glm import StreamingGLM, families
from streaming_glm.errors import DataError, SettingsError
from tests.core.helpers import FAMILIES, everything, simulated, streamed

SQUARE = np.array([[1.0, 1], [1, -1], [-1, 1], [-1, -1]])


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"alpha": 0.5, "l1_ratio": 1}, [1.5, 0]),
        ({"alpha": 1}, [1, 0.05]),
        ({"alpha": 1, "l1_ratio": 0.5}, [1, 0]),
        ({"alpha": 1, "tikhonov": [[1, -1]]}, [41 / 30, 11 / 15]),
        ({"alpha": 0.5, "l1_ratio": 1, "penalty_weights": [2, 0]}, [1, 0.1]),
        ({"alpha": 1, "penalty_weights": {"x0": 3}}, [0.5, 0.05]),
    ],
)
@pytest.mark.parametrize("size", [1, 4])
def test_conventions(settings, expected, size):
    model = streamed(StreamingGLM(**settings), SQUARE, 100 + SQUARE @ [2, 0.1], size)
    assert_allclose(everything(model), [100, *expected], rtol=1e-12, atol=0)


def test_a_coefficient_leaves_zero_again():
    model = StreamingGLM(alpha=0.5, l1_ratio=1).partial_fit(SQUARE, SQUARE @ [2, 0.1])
    assert model.coef_[1] == 0
    assert_allclose(model.partial_fit(SQUARE, SQUARE @ [2, 3.9]).coef_, [1.5, 1.5])


@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
@pytest.mark.parametrize(
    ("family", "glum_family"),
    [
        (families.Gaussian(), "normal"),
        (families.Binomial(), "binomial"),
        (families.Poisson(), "poisson"),
        (families.Gamma(), "gamma"),
        (families.InverseGaussian(), "inverse.gaussian"),
        (families.Tweedie(1.5), "tweedie (1.5)"),
        (families.NegativeBinomial(0.5), "negative.binomial (0.5)"),
    ],
)
def test_fit_against_glum(family, glum_family, l1_ratio):
    X, y = simulated(family)
    weight, offset = np.random.default_rng(1).uniform(0.5, 1.5, (2, len(y)))
    penalty = {"alpha": 0.02, "l1_ratio": l1_ratio}
    model = StreamingGLM(family, **penalty).fit(X, y, weight, offset)
    peer = GeneralizedLinearRegressor(
        family=glum_family, link=family.link.name, gradient_tol=1e-11, max_iter=1000, **penalty
    ).fit(X, y, weight, offset)
    assert_allclose(everything(model), everything(peer), atol=1e-6)
    assert list(model.coef_ == 0) == list(peer.coef_ == 0)


@pytest.mark.parametrize("family", FAMILIES, ids=repr)
def test_standardize_is_the_penalty_on_standardised_terms(family):
    X, y = simulated(family, width=2)
    X = X * [100, 0.01] + [30, 0.02]
    terms = PolynomialFeatures(2, include_bias=False).fit_transform(X)
    penalty = {"alpha": 0.01, "l1_ratio": 0.5}
    model = StreamingGLM(family, degree=2, standardize=True, **penalty).fit(X, y)
    scaled = StreamingGLM(family, **penalty).fit(terms / terms.std(axis=0), y)
    assert_allclose(model.coef_ * terms.std(axis=0), scaled.coef_, atol=1e-7)


@given(st.integers(0, 999), st.integers(2, 60), st.integers(1, 40), st.floats(0.01, 1))
def test_streamed_lasso_equals_least_angle_regression(seed, rows, width, alpha):
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, width)) + random.normal(size=(rows, 1))
    y = X[:, 0] + random.normal(size=rows)
    model = streamed(StreamingGLM(alpha=alpha, l1_ratio=1), X, y, 7)
    path = lars_path(X - X.mean(axis=0), y - y.mean(), method="lasso", alpha_min=alpha)[2]
    assert_allclose(model.coef_, path[:, -1], atol=1e-6)


def test_lasso_on_duplicate_columns_does_not_depend_on_order():
    X, y = simulated(families.Gaussian(), 300)
    X = np.column_stack([X, X[:, 0], -X[:, 2]])
    forward = streamed(StreamingGLM(alpha=0.01, l1_ratio=1), X, y, 3)
    backward = streamed(StreamingGLM(alpha=0.01, l1_ratio=1), X[::-1], y[::-1], 50)
    assert_allclose(forward.coef_, backward.coef_, rtol=1e-10, atol=0)


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("l1_ratio", [0.3, 1])
def test_degree_three_far_from_zero_against_elastic_net(l1_ratio, fit_intercept):
    random = np.random.default_rng(3)
    X = random.normal([10, -8], 1.5, (300, 2))
    y = random.normal(0.05 * X[:, 0] ** 2 * X[:, 1] + 3 * X[:, 1])
    expansion = PolynomialFeatures(3, include_bias=False).fit(X)
    settings = {"alpha": 0.2, "l1_ratio": l1_ratio, "fit_intercept": fit_intercept}
    model = streamed(StreamingGLM(degree=3, features=["a", "b"], **settings), X, y, 40)
    peer = ElasticNet(tol=1e-14, max_iter=3_000_000, precompute=True, **settings)
    peer.fit(expansion.transform(X), y)
    names = expansion.get_feature_names_out(["a", "b"])
    assert model.term_names_ == [name.replace(" ", "*") for name in names]
    assert_allclose(everything(model), everything(peer), atol=1e-6)
    assert list(model.coef_ == 0) == list(peer.coef_ == 0)


def test_a_penalised_cubic_very_far_from_zero_against_exact_arithmetic():
    from fractions import Fraction

    x = 1000 + np.arange(40) / 16
    y = np.round(np.sin(x) * 64) / 64
    model = streamed(StreamingGLM(alpha=2.0**-20, degree=3), x[:, None], y, 7)
    rows = np.array(
        [[Fraction(v) ** k for k in range(4)] + [Fraction(t)] for v, t in zip(x, y, strict=True)]
    )
    system = rows[:, :4].T @ rows + np.eye(4, 5, dtype=int) * [0, 1, 1, 1, 0] * Fraction(40, 2**20)
    for k in range(4):
        system[k] /= system[k, k]
        system[np.arange(4) != k] -= np.outer(system[np.arange(4) != k, k], system[k])
    assert_allclose(everything(model), system[:, 4].astype(float), rtol=1e-7)


def test_a_changed_alpha_applies_to_all_rows_so_far():
    X, y = simulated(families.Gaussian(), 100)
    model = StreamingGLM(alpha=5).partial_fit(X[:50], y[:50]).set_params(alpha=0.01, l1_ratio=1)
    peer = ElasticNet(alpha=0.01, l1_ratio=1, tol=1e-12).fit(X, y)
    assert_allclose(model.partial_fit(X[50:], y[50:]).coef_, peer.coef_, atol=1e-9)


@pytest.mark.parametrize(
    "settings", [{"tikhonov": np.eye(3)}, {"penalty_weights": [1]}, {"penalty_weights": {"z": 1}}]
)
def test_a_penalty_of_the_wrong_shape_is_named(settings):
    with pytest.raises(SettingsError, match=next(iter(settings))):
        StreamingGLM(alpha=1, **settings).fit(SQUARE, [1, 2, 3, 4])


def test_a_huge_expansion_is_refused_with_its_size():
    with pytest.raises(DataError, match="98,619,368,490 terms"):
        StreamingGLM(degree=6).partial_fit(np.ones((100, 200)), np.ones(100))
