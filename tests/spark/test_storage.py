"""The versions in a checkpoint, and the places where one may be."""

import threading
from types import SimpleNamespace

import pytest
from pytest import approx

from streaming_glm import StreamingGLM
from streaming_glm.engines.spark.place import Place, place_of
from streaming_glm.errors import CheckpointError
from streaming_glm.storage.checkpoint import KEPT_VERSIONS, Folder, Versions, newest_state


def states(count):
    model = StreamingGLM()
    return [model.partial_fit([[x]], [2 * x]).current_state() for x in range(count)]


def test_a_listing_that_was_overtaken_by_the_writer_is_made_again(tmp_path, monkeypatch):
    Versions(tmp_path).add(states(1)[0])
    names, overtaken = Folder.names, [[]]
    monkeypatch.setattr(Folder, "names", lambda *a: overtaken.pop() if overtaken else names(*a))
    assert newest_state(tmp_path).n_rows == 1


def test_old_versions_go_and_a_reader_always_sees_a_whole_one(tmp_path):
    writer, all_states = Versions(tmp_path), states(150)
    writer.add(all_states[0])
    thread = threading.Thread(target=lambda: list(map(writer.add, all_states[1:])))
    thread.start()
    seen = [1]
    while thread.is_alive():
        seen.append(newest_state(tmp_path).n_rows)
    assert seen == sorted(seen)
    assert newest_state(tmp_path).n_rows == 150
    assert len(list((tmp_path / "model").iterdir())) == KEPT_VERSIONS


def test_a_version_that_was_half_written_is_read_once_it_is_whole(tmp_path):
    writer, reader = Versions(tmp_path), Versions(tmp_path)
    for state in states(2):
        writer.add(state)
    path = max((tmp_path / "model").iterdir())
    whole = path.read_bytes()
    path.write_bytes(whole[:100])
    assert reader.newest().number == 1
    path.write_bytes(whole)
    assert reader.newest().number == 2


def test_an_empty_folder_is_no_model(tmp_path):
    with pytest.raises(CheckpointError, match="holds no model"):
        StreamingGLM.load(tmp_path)


def test_versions_in_an_object_store(s3):
    writer = Versions(s3)
    for state in states(8):
        writer.add(state)
    assert StreamingGLM.load(s3).coef_ == approx([2])
    assert len(writer.folder.names("model")) == KEPT_VERSIONS
    assert "testing" not in str(writer.folder)


@pytest.mark.parametrize(
    ("given", "on_databricks", "expected"),
    [
        ("/a b/c", False, Place("/a b/c", "file:///a b/c")),
        ("file:/a%20b", False, Place("/a b", "file:///a b")),
        ("s3a://b/c", False, Place("s3://b/c", "s3a://b/c")),
        ("s3://k:s@b/c?region=r", False, Place("s3://k:s@b/c?region=r", "s3a://b/c")),
        ("/Volumes/a/b", True, Place("/Volumes/a/b", "dbfs:/Volumes/a/b")),
        ("dbfs:/a", True, Place("/dbfs/a", "dbfs:/a")),
        ("/dbfs/a", True, Place("/dbfs/a", "dbfs:/a")),
    ],
)
def test_spark_and_python_are_given_the_same_place(given, on_databricks, expected, monkeypatch):
    if on_databricks:
        monkeypatch.setenv("DATABRICKS_RUNTIME_VERSION", "15.4")
    assert place_of(given) == expected


def test_a_bare_path_on_a_cluster_is_refused(monkeypatch):
    hadoop = SimpleNamespace(hadoopConfiguration=lambda: {"fs.defaultFS": "hdfs://name"})
    with pytest.raises(CheckpointError, match="two different places"):
        place_of("/data/ck", SimpleNamespace(master="yarn", _jsc=hadoop))
    monkeypatch.setenv("DATABRICKS_RUNTIME_VERSION", "15.4")
    with pytest.raises(CheckpointError, match="/Volumes"):
        place_of("ck")
