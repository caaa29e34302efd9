"""Restarts: each ends in full recovery or a refusal, never in rows lost or counted twice."""

import shutil

import pandas as pd
import pytest
from pyspark.errors import StreamingQueryException
from pytest import approx

from streaming_glm import StreamingGLM
from streaming_glm.cli.main import main
from streaming_glm.errors import CheckpointError, SettingsError
from streaming_glm.storage import places
from tests.spark.support import land, line_of, points, stream_of, train

FIRST, SECOND = points((0, 0), (1, 1), (2, 2)), points((0, 0), (1, 3), (2, 6))


@pytest.fixture
def stream(spark, tmp_path):
    land(tmp_path / "in", "0.parquet", FIRST)
    land(tmp_path / "in", "1.parquet", SECOND)
    return stream_of(spark, tmp_path / "in")


@pytest.fixture
def checkpoint(stream, tmp_path):
    train(StreamingGLM(), stream, tmp_path / "ck")
    return tmp_path / "ck"


def assert_whole(model):
    assert (model.n_rows_, line_of(model)) == (6, approx([0, 2], abs=1e-12))


def newest(checkpoint):
    return max((checkpoint / "model").iterdir())


@pytest.mark.databricks
def test_a_replayed_batch_counts_once(stream, checkpoint):
    (checkpoint / "spark/commits/1").unlink()
    assert_whole(train(StreamingGLM(), stream, checkpoint))
    assert (checkpoint / "spark/commits/1").exists()


def test_a_replay_feeds_a_stateful_operator(stream, tmp_path):
    distinct = stream.dropDuplicates()
    train(StreamingGLM(), distinct, tmp_path / "ck")
    (tmp_path / "ck/spark/commits/1").unlink()
    land(tmp_path / "in", "2.parquet", points((1, 3), (5, 10)))
    assert train(StreamingGLM(), distinct, tmp_path / "ck").n_rows_ == 6


@pytest.mark.databricks
@pytest.mark.parametrize(("half", "harm"), [("spark", "counted twice"), ("model", "be lost")])
def test_half_a_checkpoint_is_refused(stream, checkpoint, half, harm):
    shutil.rmtree(checkpoint / half)
    for _ in range(2):  # A refusal leaves nothing that would let the next try through.
        with pytest.raises(CheckpointError, match=f"{harm}.*Restore {half}/.*delete the whole"):
            train(StreamingGLM(), stream, checkpoint)


def test_a_damaged_version_is_refused_once_committed_and_the_remedy_works(stream, checkpoint):
    newest(checkpoint).write_bytes(newest(checkpoint).read_bytes()[:-9])
    assert StreamingGLM.load(checkpoint).n_rows_ == 3
    with pytest.raises(CheckpointError, match="cannot be read.*delete spark/commits/1"):
        train(StreamingGLM(), stream, checkpoint)
    (checkpoint / "spark/commits/1").unlink()
    assert_whole(train(StreamingGLM(), stream, checkpoint))


def test_a_full_disk_stops_the_query_before_the_commit(stream, tmp_path, monkeypatch):
    class Full:
        def __enter__(self):
            return open("/dev/full", "wb", buffering=0)  # noqa: SIM115

        def __exit__(self, *error):
            return False

    model = StreamingGLM()
    with monkeypatch.context() as patch:
        fill = lambda *_: patch.setattr(places, "writing", lambda _: Full())  # noqa: E731
        with pytest.raises(StreamingQueryException, match="No space left on device"):
            train(model, stream, tmp_path / "ck", on_batch=fill)
    assert model.n_rows_ == 3
    assert_whole(train(model, stream, tmp_path / "ck"))


def test_alpha_may_change_but_features_and_family_may_not(stream, checkpoint):
    for other in ({"family": "poisson"}, {"features": []}, {"degree": 2}):
        with pytest.raises(SettingsError, match=f"learned with {next(iter(other))}"):
            train(StreamingGLM(**other), stream, checkpoint)
    # x has the variance 2/3, so that alpha halves the slope.
    assert line_of(train(StreamingGLM(alpha=2 / 3), stream, checkpoint)) == approx([1, 1])
    assert line_of(StreamingGLM.load(checkpoint)) == approx([1, 1])


def test_running_a_cell_again_takes_over_from_its_running_query(stream, tmp_path):
    earlier = StreamingGLM().train_on(stream, tmp_path / "ck")
    assert_whole(train(StreamingGLM(), stream, tmp_path / "ck"))
    assert not earlier.isActive


def test_a_query_and_a_job_do_not_share_a_checkpoint(stream, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("streaming_glm.storage.lock.PATIENCE_SECONDS", 0.2)
    StreamingGLM().train_on(stream, tmp_path / "ck")
    assert main(["stream", f"--input={tmp_path / 'in'}", f"--checkpoint={tmp_path / 'ck'}"]) == 1
    assert "Another job is using" in capsys.readouterr().err


def test_a_model_of_the_history_seeds_only_its_own_checkpoint(stream, tmp_path):
    def fitted(labels, alpha=0.0):
        return StreamingGLM(alpha=alpha).fit(pd.DataFrame({"x": [0, 1, 2], "label": labels}))

    checkpoint = tmp_path / "ck"
    model = train(fitted([0, 5, 10]), stream, checkpoint)
    assert (model.n_rows_, line_of(model)) == (9, approx([0, 3], abs=1e-12))
    for same in (model, fitted([0, 5, 10], alpha=0.5), StreamingGLM.load(checkpoint)):
        assert train(same, stream, checkpoint).n_rows_ == 9
    for other in (fitted([10, 5, 0]), model.partial_fit(pd.DataFrame({"x": [1], "label": [1]}))):
        with pytest.raises(CheckpointError, match="did not start from this model"):
            train(other, stream, checkpoint)


def test_files_are_not_learned_again_by_another_stream_or_command(
    stream, checkpoint, tmp_path, capsys
):
    folder, saved = str(tmp_path / "in"), str(tmp_path / "m.glm")
    with pytest.raises(StreamingQueryException, match="A Spark stream has learned"):
        train(StreamingGLM.load(checkpoint), stream, tmp_path / "second")
    assert main(["update", "--model", str(checkpoint), "--input", folder, "--output", saved]) == 1
    assert "A Spark stream has learned" in capsys.readouterr().err

    assert main(["fit", "--input", folder, "--model", saved]) == 0
    with pytest.raises(StreamingQueryException, match="had learned .*0.parquet before"):
        train(StreamingGLM.load(saved), stream, tmp_path / "third")
