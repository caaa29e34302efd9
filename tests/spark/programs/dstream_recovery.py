"""Run twice: it kills itself just after storing a batch, and then recovers with getOrCreate."""

import json
import os
import signal
import sys
from pathlib import Path

from pyspark.streaming import StreamingContext

from streaming_glm import StreamingGLM
from tests.spark.support import local_session, wait_until

folder = Path(sys.argv[1])
is_first_run = not (folder / "spark").exists()


def arrive(slope):
    (folder / "draft").write_text("".join(f"{slope * x},{x}\n" for x in range(3)))
    (folder / "draft").rename(folder / "in" / f"{slope}.txt")


def note(name, value):
    (folder / "draft-note").write_text(json.dumps(value))
    (folder / "draft-note").rename(folder / name)


def noted(name):
    return json.loads((folder / name).read_text()) if (folder / name).exists() else [0]


def after_stored(model, record):
    note("stored", [model.n_rows_, model.coef_[0]])
    if model.n_rows_ == 6:
        print("killed after its second batch", file=sys.stderr, flush=True)
        os.kill(os.getpid(), signal.SIGKILL)


def note_prediction(rdd):
    if rdd.getNumPartitions():
        note("prediction", rdd.collect())


def create():
    context = StreamingContext(local_session().sparkContext, 1)
    context.checkpoint(str(folder / "spark"))
    lines = context.textFileStream(str(folder / "in"))
    records = lines.map(lambda line: line.split(",")).map(lambda r: (float(r[0]), [float(r[1])]))
    unstored = StreamingGLM()
    unstored.train_on(records, on_batch=lambda m, _: note("unstored", [m.n_rows_, m.coef_[0]]))
    StreamingGLM().train_on(records, folder / "ck", on_batch=after_stored)
    question = context.textFileStream(str(folder / "ask")).map(lambda line: [float(line)])
    unstored.predict_on(question).foreachRDD(note_prediction)
    return context


for name in ("in", "ask"):
    (folder / name).mkdir(exist_ok=True)
local_session()
context = StreamingContext.getOrCreate(str(folder / "spark"), create)
context.start()
if is_first_run:
    arrive(1)
    wait_until(lambda: noted("stored")[0] == 3)
    arrive(3)
    context.awaitTermination(60)
arrive(5)
wait_until(lambda: noted("stored")[0] >= 9)
(folder / "draft").write_text("3")
(folder / "draft").rename(folder / "ask" / "question.txt")
wait_until(lambda: noted("prediction")[0])
context.stop(stopGraceFully=False)
results = {name: noted(name) for name in ("stored", "unstored")}
print(json.dumps({**results, "prediction": noted("prediction")[0]}))
