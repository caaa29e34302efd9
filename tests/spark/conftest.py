import uuid

import pytest
from pyarrow import fs

from tests.spark.support import local_session


@pytest.fixture(scope="session")
def spark():
    return local_session()  # Other folders' tests share it, so it ends with the process.


@pytest.fixture(autouse=True)
def no_query_outlives_its_test(request):
    yield
    if "spark" in request.fixturenames:
        for query in request.getfixturevalue("spark").streams.active:
            query.stop()


@pytest.fixture(scope="session")
def s3_server():
    server = pytest.importorskip("moto.server").ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    yield "{}:{}".format(*server.get_host_and_port())
    server.stop()


@pytest.fixture
def s3(s3_server, monkeypatch):
    """A checkpoint's URI in a new bucket of an S3-compatible server on loopback."""
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    options = f"region=us-east-1&scheme=http&endpoint_override={s3_server}"
    bucket = f"s3://testing:testing@{uuid.uuid4().hex}"
    filesystem, path = fs.FileSystem.from_uri(f"{bucket}?{options}&allow_bucket_creation=true")
    filesystem.create_dir(path)
    return f"{bucket}/checkpoint?{options}"
