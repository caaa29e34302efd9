import pyarrow as pa
import pytest

from streaming_glm import files


def rows_of(paths, names=("y",), others=True, workers=1, categorical=(), **options):
    """Every worker's share of the files in turn, as a dict of lists."""
    paths = paths if isinstance(paths, list) else [paths]
    found = files.find(paths, files.ReadOptions(**options))
    wanted = files.schema(found, names, others, categorical)
    parts = [part for share in files.divide(found, workers) for part in share]
    batches = [batch for part in parts for batch in files.read(part, wanted)]
    assert all(isinstance(batch, pa.RecordBatch) for batch in batches)
    return {n: [v for batch in batches for v in batch.column(n).to_pylist()] for n in wanted.names}


@pytest.fixture
def save(tmp_path):
    def write(content, name="data.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr("streaming_glm.files.text.CHUNK_BYTES", 64)
