from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge

from streaming_glm import StreamingGLM
from streaming_glm.families import Binomial, Gaussian
from tests.core.helpers import everything, simulated, streamed

START = pd.Timestamp("2024-03-01")


def timed_frame(hours):
    X, y = simulated(Gaussian(), len(hours), width=2)
    when = START + pd.to_timedelta(hours, unit="h")
    return pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "label": y, "when": when})


def by_time(frame, size):
    model = StreamingGLM(alpha=0.01, half_life=timedelta(hours=1), time="when")
    for start in range(0, len(frame), size):
        model.partial_fit(frame[start : start + size])
    return everything(model)


def by_hand(frame, hours):
    weight = 0.5 ** (hours.max() - hours)
    return everything(Ridge(0.01 * weight.sum()).fit(frame[["a", "b"]], frame.label, weight))


def test_a_half_life_in_rows():
    X, y = simulated(Gaussian(), 300)
    model = streamed(StreamingGLM(alpha=0.1, half_life=70), X, y, 50)
    weight = np.repeat(0.5 ** (np.arange(250, -1, -50) / 70), 50)
    assert_allclose(everything(model), everything(Ridge(0.1 * weight.sum()).fit(X, y, weight)))


@pytest.mark.parametrize("size", [1, 17, 400])
def test_late_rows_are_weighted_by_their_age(size):
    hours = np.linspace(0, 30, 400) - np.random.default_rng(0).exponential(1, 400)
    frame = timed_frame(hours)
    assert_allclose(by_time(frame, size), by_hand(frame, hours), rtol=1e-7)


@pytest.mark.parametrize("size", [1, 25, 200])
@pytest.mark.parametrize("position", [0, 120])
@pytest.mark.parametrize("future", ["2024-04-01", "2200-01-01"])
def test_one_absurd_timestamp_does_not_erase_the_model(size, position, future):
    hours = np.linspace(0, 2, 200)
    frame = timed_frame(hours)
    frame.loc[position, "when"] = pd.Timestamp(future)
    assert_allclose(by_time(frame, size), by_hand(frame, hours), atol=0.01)


def test_a_whole_batch_of_sentinel_dates_does_not_either():
    hours = np.linspace(0, 2, 200)
    frame = timed_frame(hours)
    frame.loc[100:109, "when"] = pd.Timestamp("2200-01-01")
    assert_allclose(by_time(frame, 10), by_hand(frame, hours), atol=0.01)


def test_a_true_long_pause_is_believed():
    hours = np.append(np.linspace(0, 2, 100), np.linspace(5000, 5002, 100))
    frame = timed_frame(hours)
    assert_allclose(by_time(frame, 30), by_hand(frame, hours), rtol=1e-7)


def test_times_may_be_text_or_seconds():
    frame = timed_frame(np.arange(20.0))
    for when in (frame.when.astype(str), (frame.when - START).dt.total_seconds()):
        assert_allclose(by_time(frame.assign(when=when), 5), by_time(frame, 5))


@pytest.mark.parametrize("family", [Gaussian(), Binomial()], ids=repr)
@pytest.mark.parametrize("constant", [0, 0.3])
def test_recovery_after_a_column_is_constant_for_ages(family, constant):
    X, y = simulated(family, 260_000)
    X[2000:-2000, 0] = constant
    model = StreamingGLM(family, half_life=200)
    for start in range(0, len(y), 500):
        model.partial_fit(X[start : start + 500], y[start : start + 500])
        assert np.abs(model.coef_).max() < 2
    fresh = streamed(StreamingGLM(family, half_life=200), X[-2000:], y[-2000:], 500)
    assert_allclose(model.coef_, fresh.coef_, atol=0.02)


@pytest.mark.parametrize("name", ["elec", "weather"])
def test_drift_is_followed_better_than_by_river(shared_data, name):
    from benchmarks.drift import our_log_loss, river_log_loss

    frame = pd.read_csv(shared_data / f"{name}.csv.gz")
    assert our_log_loss(frame) < river_log_loss(frame)
