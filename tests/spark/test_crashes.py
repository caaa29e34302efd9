from tests.spark.crashes import POINTS, Ordeal


def test_a_killed_job_ends_with_the_model_of_an_unbroken_run(tmp_path):
    ordeal = Ordeal(tmp_path)
    for point in POINTS:
        ordeal.kill_at(point)
    for victim in ("both processes", "Java"):
        ordeal.kill_at_random(victim)
    ordeal.finish()
