import os
import pickle

import pytest
from numpy.testing import assert_allclose

from streaming_glm import StreamingGLM, StreamingLogisticRegression
from tests.mpi import on_each_rank
from tests.mpi.conftest import JOB, mpiexec


@pytest.fixture(scope="module", params=[1, 2, 3, 8])
def ranks(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("mpi") / "results"
    job = mpiexec(request.param, on_each_rank.__file__, path)
    assert job.returncode == 0, job.stderr
    results = pickle.loads(path.read_bytes())
    assert len(results) == request.param
    return results


@pytest.fixture(scope="module")
def in_one_process():
    return on_each_rank.learned(StreamingGLM.fit, StreamingGLM.partial_fit)


def test_every_rank_ends_with_the_very_same_models_and_errors(ranks):
    assert all(result == ranks[0] for result in ranks)


def test_every_family_penalty_and_solver_equals_one_process(ranks, in_one_process):
    for name, expected in in_one_process.items():
        assert_allclose(ranks[0]["models"][name], expected, 1e-9, 1e-12, err_msg=str(name))


def test_a_classifier_finds_the_classes_of_all_ranks(ranks):
    classes, coef = on_each_rank.classified(StreamingLogisticRegression.fit, lambda rows: rows)
    assert ranks[0]["classified"][0] == classes == list("abcd")
    assert_allclose(ranks[0]["classified"][1], coef, 1e-9, 1e-12)


def test_five_rows_give_the_textbook_line_and_errors(ranks):
    assert_allclose(ranks[0]["small"], [[2.2, 0.938083], [0.6, 0.282843]], rtol=2e-6)
    assert_allclose(ranks[0]["sparse"], [5, 2.2, 0.6])


def test_one_ranks_fault_is_raised_everywhere_and_changes_nothing(ranks):
    errors, rows = ranks[0]["failures"]
    assert "'x0'" in errors["nan"] and "one value for each" in errors["length"]
    assert "2 features" in errors["width"]
    assert len(ranks) == 1 or "other parameters" in errors["settings"]
    assert rows == 5


def test_a_crash_cuts_the_other_ranks_pass_short(ranks):
    assert ranks[0]["crash"][0] == f"Rank {len(ranks) - 1} failed with MemoryError: no room"


def test_ranks_share_the_cores(ranks):
    assert ranks[0]["crash"][1] <= max(1, os.cpu_count() // len(ranks))


def test_the_example_in_the_docs_finds_its_coefficients():
    page = (JOB.parents[1] / "docs" / "mpi.md").read_text(encoding="utf-8")
    example = page.split("```python")[1].split("```")[0]
    check = "np.testing.assert_allclose(model.coef_, [0.5, 0, -0.2], atol=0.03)"
    job = mpiexec(2, "-c", example + check)
    assert job.returncode == 0, job.stderr
