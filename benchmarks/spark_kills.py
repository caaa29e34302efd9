"""Kills the streaming job 100 times. It takes about 20 minutes, so no other command runs it."""

import sys
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks.report import publish
from tests.spark.crashes import POINTS, ROWS, VICTIMS, Ordeal

METHOD = """
`jobs/stream_glm.py` learns a logistic model from one file a batch, and is killed with SIGKILL and
started again on the same checkpoint. Random kills fall up to 0.4 s after the first batch of a run
of `spark-submit`, or (one in five) during recovery. After every kill the stored model must equal,
to a relative 1e-9, the same files learned in order in memory; the run stops at the first that
does not. After {kills} kills a last run ended with all {batches:,} files ({rows:,} rows) learned
once.
"""


def main(kills: int = 100) -> None:
    done: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as folder:
        ordeal = Ordeal(Path(folder), seed=1)
        for turn in range(kills):
            if turn % 5 == 0:
                ordeal.kill_at(how := POINTS[turn // 5 % len(POINTS)])
            else:
                ordeal.kill_at_random(victim := VICTIMS[turn % len(VICTIMS)])
                how = f"at random: {victim}"
            done[how] += 1
            print(turn + 1, how, flush=True)
        batches = ordeal.finish()
    table = [{"Kill": how, "Times": n, "Model equal": n} for how, n in sorted(done.items())]
    method = METHOD.format(kills=kills, batches=batches, rows=batches * ROWS)
    publish("spark_kills", "Exactly once under SIGKILL", method, table)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
