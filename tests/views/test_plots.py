import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from matplotlib import pyplot
from sklearn.linear_model import Ridge

from streaming_glm import StreamingGLM
from streaming_glm.errors import SettingsError
from tests.views.conftest import AWKWARD, batches, streamed

pytestmark = pytest.mark.databricks


def least_squares(frames):
    rows = pd.concat(frames)
    return sm.OLS(rows.label, sm.add_constant(rows[["x", "z"]])).fit()


def texts(artists):
    return [text.get_text() for text in artists]


def lines_by_name(ax):
    return dict(zip(texts(ax.get_legend().texts), ax.lines[1:], strict=False))


def test_error_is_that_of_a_fit_to_the_earlier_batches(line):
    frames = list(batches())
    residuals = [
        frame.label - least_squares(frames[:at]).predict(sm.add_constant(frame[["x", "z"]]))
        for at, frame in enumerate(frames[1:], 1)
    ]
    batch, rmse = line.plot.error().lines[0].get_data()
    assert list(batch) == [1, 2, 3, 4, 5]
    assert rmse == pytest.approx(np.sqrt(np.mean(np.square(residuals), axis=1)))
    assert line.plot.error("mae").lines[0].get_ydata() == pytest.approx(np.abs(residuals).mean(1))


def test_intervals_stand_beside_their_names(line):
    ax = line.plot.coefficients(level=0.9)
    expected = least_squares(batches()).conf_int(0.1).loc[texts(ax.get_yticklabels())]
    drawn = np.array(ax.collections[0].get_segments())
    assert drawn[:, :, 0] == pytest.approx(expected.to_numpy())
    assert list(drawn[:, 0, 1]) == list(ax.get_yticks()) and len(drawn) == 2


def test_a_penalised_model_has_no_intervals_and_does_not_claim_any():
    ax = streamed(batches(), alpha=0.1).plot.coefficients()
    assert not ax.collections and "interval" not in ax.get_title("left")


def test_paths_span_a_long_stream_and_end_at_the_present():
    frames = list(batches(134, rows=5))
    rows, values = lines_by_name(streamed(frames).plot.coefficient_paths())["z"].get_data()
    assert (rows[0], rows[-1]) == (5, 670)
    assert values == pytest.approx([least_squares(frames[: n // 5]).params.z for n in rows])


def test_the_penalty_path_is_ridge_at_each_alpha():
    model, rows = streamed(batches(), alpha=[0.01, 1.0, 0.1]), pd.concat(batches())
    alphas, values = lines_by_name(model.plot.penalty_path())["x"].get_data()
    fits = [Ridge(alpha=alpha * len(rows)).fit(rows[["x", "z"]], rows.label) for alpha in alphas]
    assert len(values) == 3 and values == pytest.approx([fit.coef_[0] for fit in fits])
    scores, chosen = model.plot.penalty_scores().lines
    assert chosen.get_xdata()[0] == scores.get_xdata()[np.argmin(scores.get_ydata())]


def test_throughput_and_skipped_rows(awkward):
    seconds = np.array([record["seconds"] for record in awkward.history_])
    assert awkward.plot.throughput().lines[0].get_ydata() == pytest.approx(200 / seconds)
    assert list(awkward.plot.skipped().patches[0].get_data().values) == [5.0] * 6


@pytest.mark.filterwarnings("ignore:Glyph")
@pytest.mark.parametrize("plot", ["coefficients", "coefficient_paths", "penalty_path"])
def test_names_are_drawn_as_they_are(awkward, plot):
    ax = getattr(awkward.plot, plot)()
    ax.figure.canvas.draw()  # raises if it takes "$\frac{$" for a formula
    names = ax.get_legend().texts if ax.get_legend() else ax.get_yticklabels()
    assert {*AWKWARD, "'kind[bell\\x07]'"} <= set(texts(names))


def test_among_many_terms_the_strongest_are_shown():
    random = np.random.default_rng(0)
    X = random.normal(size=(2000, 300))
    model = StreamingGLM().fit(X, 100 + X[:, [7, 150, 299]] @ [1, -2, 3] + random.normal(size=2000))
    ax = model.plot.coefficients(3)
    assert texts(ax.get_yticklabels()) == ["x150", "x7", "x299"] and "the 3" in ax.get_xlabel()
    assert texts(model.plot.coefficients(["intercept"]).get_yticklabels()) == ["intercept"]


@pytest.mark.parametrize("plot", ["error", "coefficient_paths", "penalty_path", "throughput"])
def test_a_plot_with_nothing_to_show_says_why(plot):
    ax = getattr(streamed(batches(1)).plot, plot)()
    assert len(ax.texts) == 1 and not ax.lines


def test_given_axes_are_used_and_their_figure_is_left_alone(line):
    figure, ax = pyplot.subplots(figsize=(5, 5))
    assert line.plot.coefficients(ax=ax) is ax
    assert pyplot.get_fignums() == [figure.number] and figure.get_figheight() == 5


def test_mistakes_are_named_and_leave_no_empty_figure(line):
    with pytest.raises(SettingsError, match="rmse.*not 'auc'"):
        line.plot.error("auc")
    with pytest.raises(SettingsError, match="no 'y'.*'x', 'z'"):
        line.plot.coefficient_paths(["y"])
    assert not pyplot.get_fignums()
