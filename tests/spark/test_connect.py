import pyspark
import pytest
from pytest import approx

from tests.spark.support import run_program

pytestmark = pytest.mark.skipif(
    pyspark.__version__ < "4", reason="before Spark 4, PyPI's package has no Connect server"
)


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    return run_program("through_connect", tmp_path_factory.mktemp("connect"))


def test_the_client_sees_the_trained_model(seen):
    assert (seen["line"], seen["rows"]) == (approx([2.2, 0.6]), [2, 3])
    assert seen["errors"] == approx([0.938083, 0.282843], abs=1e-6)
    assert not seen["settings_changed"]


def test_scoring_follows_training(seen):
    assert (seen["untrained"], seen["trained"]) == ([3, None, None], [3, approx(4), 2])


def test_the_checkpoint_and_the_files_are_guarded(seen):
    assert seen["replayed"] == 5
    assert "2.parquet has no column 'x'" in seen["lacking"]
    assert "counted twice" in seen["half"]


def test_static_frames_are_fitted_and_scored(seen):
    assert max(seen["logit"], seen["probit"]) < 1e-7
