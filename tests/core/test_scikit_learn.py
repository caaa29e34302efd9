import numpy as np
import pytest
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

from streaming_glm import StreamingGLM, StreamingLogisticRegression
from streaming_glm.families import Binomial, Gaussian, Tweedie
from tests.core.helpers import simulated

ESTIMATORS = [StreamingGLM(), StreamingGLM(alpha=0.01, l1_ratio=0.5), StreamingLogisticRegression()]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_check_estimator(estimator):
    estimator_checks.check_estimator(estimator)
    # The no_validation tag switches these two off as well, though they hold.
    for check in (estimator_checks.check_complex_data, estimator_checks.check_dtype_object):
        check(type(estimator).__name__, estimator)


def test_a_grid_search_over_a_pipeline_scores_as_ridge_does():
    X, y = simulated(Gaussian(), 100)
    alphas = np.array([1e-3, 0.1, 10])
    ours = GridSearchCV(
        make_pipeline(StandardScaler(), StreamingGLM()), {"streamingglm__alpha": alphas}
    )
    peer = GridSearchCV(make_pipeline(StandardScaler(), Ridge()), {"ridge__alpha": 80 * alphas})
    scores = [search.fit(X, y).cv_results_["mean_test_score"] for search in (ours, peer)]
    np.testing.assert_allclose(*scores)


def test_a_grid_search_over_the_classifier():
    search = GridSearchCV(
        StreamingLogisticRegression(), {"alpha": [1e-3, 100]}, scoring="neg_log_loss"
    )
    assert search.fit(*simulated(Binomial())).best_params_ == {"alpha": 1e-3}


def test_a_clone_has_the_settings_and_none_of_the_learning():
    model = StreamingGLM(Tweedie(1.2), alpha=0.5).fit(*simulated(Tweedie()))
    assert clone(model).get_params() == model.get_params() and clone(model).n_rows_ == 0
