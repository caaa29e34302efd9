import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression, Ridge

from streaming_glm import Categorical, StreamingGLM
from streaming_glm.errors import DataError
from streaming_glm.families import Tweedie
from tests.core.helpers import everything
from tests.core.real_data import flights_frame

CAR_FEATURES = [
    "veh_value",
    "veh_body",
    Categorical("veh_age"),
    "gender",
    "area",
    Categorical("agecat"),
]


def in_batches(model, frame, size):
    for start in range(0, len(frame), size):
        model.partial_fit(frame[start : start + size])
    return model


@pytest.mark.databricks
def test_a_late_level_and_moved_columns():
    model = StreamingGLM().partial_fit(pd.DataFrame({"kind": ["b", "c"], "label": [2, 5]}))
    model.partial_fit(pd.DataFrame({"label": [1], "kind": pd.Categorical(["a"], ["unused", "a"])}))
    assert model.term_names_ == ["kind[b]", "kind[c]"]
    assert_allclose(
        model.predict(pd.DataFrame({"kind": ["a", "b", "c", "new", None]})), [1, 2, 5, 1, np.nan]
    )


@given(st.integers(0, 999), st.integers(1, 60), st.sampled_from([0, 0.1]))
def test_any_arrival_order_gives_the_pooled_one_hot_fit(seed, size, alpha):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame({"x": random.normal(50, 1, 120), "k": random.choice(list("abcdef"), 120)})
    frame["z"], frame["label"] = random.choice([2, 9, 10], 120), random.normal(size=120)
    model = StreamingGLM(alpha=alpha, features=["k", "x", Categorical("z")])
    in_batches(model, frame.sort_values("k", ascending=False), size)
    one_hot = pd.get_dummies(frame[["x", "k", "z"]], columns=["k", "z"], drop_first=not alpha)
    assert [name.replace("[", "_").rstrip("]") for name in model.term_names_] == list(one_hot)
    peer = Ridge(120 * alpha).fit(one_hot, frame.label)
    assert_allclose(everything(model), everything(peer), atol=1e-9)


def test_lasso_over_levels_does_not_depend_on_order():
    frame = pd.DataFrame({"k": list("abcd") * 5, "label": [1, 2, 5, 9] * 5})
    found = [
        in_batches(StreamingGLM(alpha=0.01, l1_ratio=1), rows, 1) for rows in (frame, frame[::-1])
    ]
    assert_allclose(everything(found[0]), everything(found[1]), atol=0)


def test_without_an_intercept_the_first_category_keeps_every_level():
    frame = pd.DataFrame({"k": list("aabb"), "j": list("xyxy"), "label": [1, 2, 3, 4]})
    model = StreamingGLM(fit_intercept=False).fit(frame)
    assert dict(zip(model.term_names_, model.coef_, strict=True)) == pytest.approx(
        {"k[a]": 1, "k[b]": 3, "j[y]": 1}
    )


def test_codes_keep_their_level_across_types():
    model = StreamingGLM(features=[Categorical("zip")], alpha=1)
    for code in (7, 7.0, "7"):
        model.partial_fit(pd.DataFrame({"zip": [code], "label": [1]}))
    assert model.term_names_ == ["zip[7]"]


def test_an_exact_model_that_outgrows_its_mode_stops():
    model = StreamingGLM().partial_fit(pd.DataFrame({"id": ["a", "b"], "label": [1, 2]}))
    with pytest.raises(DataError, match='5,002 terms.*solver="diagonal"'):
        model.partial_fit(pd.DataFrame({"id": np.arange(5000).astype(str), "label": 1.0}))
    assert model.n_rows_ == 2


def test_flights_with_carrier_origin_and_destination():
    frame = flights_frame()
    frame = frame.assign(label=frame.arr_delay > 15)[
        ["dep_delay", "hour", "carrier", "origin", "dest", "label"]
    ]
    one_hot = pd.get_dummies(frame.drop(columns="label"), dtype=float, sparse=True)
    one_hot = one_hot.astype(pd.SparseDtype(float, 0)).sparse.to_coo().tocsr()
    peer = LogisticRegression(C=1e5 / len(frame), solver="newton-cholesky", tol=1e-12)
    peer.fit(one_hot, frame.label)
    model = StreamingGLM("binomial", alpha=1e-5)
    assert_allclose(everything(model.fit(frame)), everything(peer), atol=1e-6)

    def objective(model):
        eta = one_hot @ model.coef_ + model.intercept_
        return (
            np.mean(np.logaddexp(0, eta) - frame.label * eta) + 0.5e-5 * model.coef_ @ model.coef_
        )

    for rows, bound in ((frame.sample(frac=1, random_state=0), 1e-4), (frame, 1e-3)):
        streamed = in_batches(StreamingGLM("binomial", alpha=1e-5), rows, 2000)
        assert objective(streamed) < (1 + bound) * objective(model)


def test_insurance_categories_against_statsmodels(shared_data):
    frame = pd.read_csv(shared_data / "dataCar.csv.gz")
    frame["log_exposure"] = np.log(frame.exposure)
    formula = "claimcst0 ~ veh_value + veh_body + C(veh_age) + gender + area + C(agecat)"
    family = sm.families.Tweedie(var_power=1.5)
    peer = smf.glm(formula, frame, family=family, offset=frame.log_exposure).fit(
        tol=1e-12, tol_criterion="params"
    )
    settings = {"features": CAR_FEATURES, "label": "claimcst0", "offset": "log_exposure"}
    model = StreamingGLM(Tweedie(1.5), **settings).fit(frame)
    assert_allclose(model.predict(frame), peer.fittedvalues, rtol=1e-7)
    assert model.summary().table.std_error["area[B]"] == pytest.approx(peer.bse["area[T.B]"])
    for rows, bound in ((frame.sample(frac=1, random_state=0), 3e-4), (frame, 1e-3)):
        streamed = in_batches(StreamingGLM(Tweedie(1.5), **settings), rows, 1000)
        assert streamed.term_names_ == model.term_names_
        deviance = family.deviance(frame.claimcst0.to_numpy(), streamed.predict(frame))
        assert deviance < (1 + bound) * peer.deviance


DAYS = pd.to_datetime(["2020-01-01", "2020-01-02"])
MOMENTS = np.array(["2020-01-01T10:00:00.5", "2020-01-01T10:00:20"], dtype="datetime64[ns]")


@pytest.mark.parametrize(
    ("learned", "scored"),
    [
        ([False, True], ["False", "TRUE"]),
        (DAYS, DAYS.date),
        (DAYS, ["2020-01-01", "2020-01-02"]),
        (MOMENTS, MOMENTS.astype("datetime64[ms]")),
        (pd.cut([1, 9], [0, 5, 10]), ["(0, 5]", "(5, 10]"]),
    ],
)
def test_levels_match_across_types(learned, scored):
    model = StreamingGLM(features=[Categorical("k")]).fit(pd.DataFrame({"k": learned}), [1, 5])
    assert_allclose(model.predict(pd.DataFrame({"k": scored})), [1, 5])
