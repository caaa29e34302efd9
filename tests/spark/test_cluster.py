from pytest import approx

from tests.spark.support import run_program


def test_executors_without_the_package_learn_exactly_though_one_is_killed(tmp_path):
    assert run_program("on_a_cluster", tmp_path) == {
        "had_the_package": False,
        "killed": True,
        "rows": 5,
        "line": approx([2.2, 0.6]),
        "prediction": approx(4),
    }
