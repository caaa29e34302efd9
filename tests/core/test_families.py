import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

from streaming_glm import StreamingGLM, families
from streaming_glm.errors import SettingsError
from tests.core.helpers import FAMILIES, column, everything, simulated, streamed

links = sm.families.links
STATSMODELS = [
    sm.families.Gaussian(),
    sm.families.Gaussian(links.Log()),
    sm.families.Binomial(),
    sm.families.Binomial(links.Probit()),
    sm.families.Binomial(links.CLogLog()),
    sm.families.Poisson(),
    sm.families.Poisson(links.Sqrt()),
    sm.families.Gamma(links.Log()),
    sm.families.Gamma(links.InversePower()),
    sm.families.InverseGaussian(links.Log()),
    sm.families.Tweedie(links.Log(), 1.5),
    sm.families.NegativeBinomial(alpha=0.5),
]


@pytest.mark.filterwarnings("ignore:The .* link function does not respect")
@pytest.mark.parametrize(
    ("family", "peer_family"),
    list(zip(FAMILIES, STATSMODELS, strict=True)),
    ids=list(map(repr, FAMILIES)),
)
def test_fit_and_summary_against_statsmodels(family, peer_family):
    X, y = simulated(family)
    offset = np.random.default_rng(5).uniform(0, 0.2, len(y))
    summary = StreamingGLM(family).fit(X, y, offset=offset).summary()
    peer = sm.GLM(y, sm.add_constant(X), peer_family, offset=offset)
    peer = peer.fit(tol=1e-12, tol_criterion="params", use_t=not family.fixed_dispersion)
    assert_allclose(summary.table.estimate, peer.params, atol=1e-8)
    assert_allclose(summary.table.std_error, peer.bse, rtol=1e-6)
    assert_allclose(summary.table[["lower", "upper"]], peer.conf_int(), atol=1e-6)
    found = [summary.deviance, summary.null_deviance, summary.dispersion]
    assert_allclose(found, [peer.deviance, peer.null_deviance, peer.scale], rtol=1e-6)
    if family.fixed_dispersion:  # elsewhere R and statsmodels count the dispersion differently
        assert_allclose(summary.aic, peer.aic)


@pytest.mark.parametrize("family", FAMILIES, ids=repr)
@pytest.mark.parametrize("settings", [{}, {"alpha": 0.01, "l1_ratio": 0.5, "degree": 2}])
def test_a_stream_ends_near_the_fit(family, settings):
    X, y = simulated(family, 10_000)
    pooled = StreamingGLM(family, **settings).fit(X, y).summary()
    summary = streamed(StreamingGLM(family, **settings), X, y, 500).summary()
    assert_allclose(summary.table.estimate, pooled.table.estimate, atol=5e-3)
    assert_allclose(summary.table.std_error, pooled.table.std_error, rtol=0.02)
    for name in ("deviance", "null_deviance"):
        assert_allclose(getattr(summary, name), getattr(pooled, name), rtol=1e-3)
    assert summary.exact == family.is_least_squares
    assert ("estimates: each row" in str(summary)) != family.is_least_squares


@pytest.mark.parametrize("family", FAMILIES, ids=repr)
def test_derivatives_are_those_of_the_loss(family):
    label, eta, step = np.array([0.2, 0.5, 0.9]), np.array([0.4, 1.1, 2.0]), 1e-4
    below, at, above = (family.loss(label, eta + shift) for shift in (-step, 0, step))
    found = family.derivatives(label, eta)
    assert_allclose(found.gradient, (above - below) / (2 * step), rtol=1e-6)
    if family.is_convex:
        assert_allclose(found.curvature, (above - 2 * at + below) / step**2, rtol=1e-4)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("family", FAMILIES, ids=repr)
@pytest.mark.parametrize("far", [-1e8, -1e3, 1e3, 1e8])
def test_a_row_far_in_a_tail_overflows_nothing(family, far):
    X, y = simulated(family, 4000)
    model = StreamingGLM(family).partial_fit(X[:2000], y[:2000])
    assert np.isfinite(model.predict([[far, 0, 0, 0]])).all()
    X[2000, 0] = far
    streamed(model, X[2000:], y[2000:], 500)
    null = StreamingGLM(family).fit(X[:, :0], y).intercept_
    loss = family.loss(
        np.delete(y, 2000), np.delete(X, 2000, axis=0) @ model.coef_ + model.intercept_
    )
    assert np.isfinite(everything(model)).all()
    assert loss.mean() < 1.05 * family.loss(y, np.full(1, null)).mean()


def test_zero_counts():
    model = StreamingGLM("poisson").fit(column([0] * 4 + [1] * 4), [0, 0, 0, 1, 0, 0, 2, 2])
    assert_allclose(everything(model), [-np.log(4), np.log(4)])


def test_booleans_and_proportions_agree():
    x, wins = [0, 0, 0, 0, 1, 1, 1], [True, False, False, False, True, True, False]
    rows = StreamingGLM("binomial").fit(column(x), wins)
    groups = StreamingGLM("binomial").fit([[0], [1]], [1 / 4, 2 / 3], sample_weight=[4, 3])
    assert_allclose([everything(rows), everything(groups)], [[-np.log(3), np.log(6)]] * 2)


def test_inverse_gaussian_aic_against_scipy():
    from scipy.stats import invgauss

    X, y = simulated(families.InverseGaussian(), 200)
    model = StreamingGLM("inverse_gaussian").fit(X, y)
    shape = len(y) / model.summary().deviance
    likelihood = invgauss.logpdf(y, model.predict(X) / shape, scale=shape).sum()
    assert_allclose(model.summary().aic, -2 * likelihood + 2 * 6)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: families.named("gauss"), "Unknown family 'gauss'.*poisson"),
        (lambda: families.Poisson("logit"), "only the binomial"),
        (lambda: families.Gamma("cube"), "Unknown link"),
        (lambda: families.Tweedie(0.5), "power must be"),
        (lambda: families.NegativeBinomial(0), "Poisson"),
    ],
)
def test_mistaken_families(make, message):
    with pytest.raises(SettingsError, match=message):
        make()
