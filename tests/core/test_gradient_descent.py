import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm

from streaming_glm import GradientDescent, StreamingGLM
from streaming_glm.errors import DivergenceError
from streaming_glm.families import Binomial
from tests.core.helpers import FAMILIES, column, everything, simulated, streamed

# From (b, β) = (1, 0.5, −0.25, 0), the residuals μ − y are (0, 1), so Xᵀ(μ − y)/N = (½, 1, 0, −½).
X, Y, START = [[1, 2, 0], [2, 0, -1]], [1, 1], [1, 0.5, -0.25, 0]


@pytest.mark.parametrize(
    ("l1", "expected"),
    [
        # alpha 2 and l1_ratio ½ give λ = 1 and a ridge gradient of β itself.
        ("subgradient", [0.5 - 0.1 * (1 + 0.5 + 1), -0.25 - 0.1 * (-0.25 - 1), -0.1 * (-0.5 + 1)]),
        ("huber", [0.5 - 0.1 * (1 + 0.5 + 1), -0.25 - 0.1 * (-0.25 - 0.25 / 0.4), -0.1 * -0.5]),
        ("proximal", [0.5 - 0.1 * (1 + 0.5) - 0.1, -0.25 - 0.1 * -0.25 + 0.1, 0]),
    ],
)
def test_one_step_by_hand(l1, expected):
    solver = GradientDescent(step_size=0.1, l1=l1, huber_epsilon=0.4, initial=START)
    model = StreamingGLM(alpha=2, l1_ratio=0.5, solver=solver).partial_fit(X, Y)
    assert_allclose(everything(model), [0.95, *expected], atol=0)


def test_the_tikhonov_gradient_by_hand():
    solver = GradientDescent(step_size=0.1, initial=START)
    model = StreamingGLM(alpha=2, tikhonov=[[1, -1, 0]], solver=solver).partial_fit(X, Y)
    assert_allclose(model.coef_, [0.5 - 0.1 * (1 + 1.5), -0.25 + 0.1 * 1.5, 0.05])


def test_a_link_that_is_not_canonical_takes_the_true_gradient():
    model = StreamingGLM(Binomial("probit"), solver=GradientDescent(1)).partial_fit([[3]], [1])
    assert_allclose(everything(model), norm.pdf(0) / 0.5 * np.array([1, 3]))


def test_iterations_are_steps_on_the_same_batch():
    many = StreamingGLM(solver=GradientDescent(iterations=3)).partial_fit(X, Y)
    single = StreamingGLM(solver=GradientDescent())
    assert_allclose(many.coef_, single.partial_fit(X, Y).partial_fit(X, Y).partial_fit(X, Y).coef_)


@pytest.mark.parametrize("family", FAMILIES, ids=repr)
def test_fit_reaches_the_optimum(family):
    data, penalty = simulated(family, 300), {"alpha": 0.01, "l1_ratio": 0.5}
    step = {"inverse": 1.0, "sqrt": 0.1}.get(family.link.name, 0.2)
    model = StreamingGLM(family, solver=GradientDescent(step, max_passes=5000), **penalty)
    best = StreamingGLM(family, **penalty).fit(*data)
    assert_allclose(everything(model.fit(*data)), everything(best), atol=1e-6)
    assert model.summary().converged


@pytest.mark.parametrize("scale", [1000, 2.55])
def test_divergence_names_the_step_and_keeps_the_last_good_model(scale):
    x = np.array([-1.0, 1.0] * 5)
    model = StreamingGLM(solver=GradientDescent(0.5)).partial_fit(column(x), 2 * x)
    with pytest.raises(DivergenceError, match="step_size=0.5"):
        streamed(model, column(np.tile(x, 100) * scale), np.tile(x, 100) * scale * 2, 10)
    assert np.mean((model.predict(column(x)) - 2 * x) ** 2) < 400


def test_memory_is_linear_in_the_width():
    from scipy import sparse

    wide = sparse.csr_matrix(([1.0, 2.0], [5, 2**20 - 1], [0, 1, 2]), shape=(2, 2**20))
    model = StreamingGLM(solver=GradientDescent()).partial_fit(wide, [1, 1])
    assert_allclose(model.coef_[[5, -1]], [0.05, 0.1])
    assert np.count_nonzero(model.coef_) == 2
