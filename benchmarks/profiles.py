"""Where the time goes in the work that misses its target."""

from collections import Counter
from contextlib import ExitStack
from functools import partial
from pkgutil import resolve_name
from time import perf_counter
from unittest.mock import patch

from threadpoolctl import threadpool_limits

from benchmarks import peers, wide, wide_problems
from benchmarks.memory import generated
from benchmarks.one_pass import ours
from benchmarks.report import publish
from benchmarks.timing import best_seconds
from streaming_glm.families import Binomial, Gaussian

METHOD = """
Microseconds a batch of `partial_fit`, on one thread, by stage. Each stage is timed around its
functions, less the stages within them, in the quickest of three streams. The last two rows are
scikit-learn's SGD on the same batches, and the time that the target against it would allow.
The wide problem is zipf. Its logistic walk finds η and the gradient as it steps each term.
"""
STAGES = {
    "Screening (the first read from memory)": ["reduction.task:Task._screened"],
    "Listing the batch's terms, or ordering its rows": [
        "wide.walk.gathered:Gather.__call__",
        "wide.walk.stretch:Ordered.__init__",
        "wide.walk.stretch:Ordered.stretch",
        "wide.measures:Survey.__call__",
        "wide.keys:Keys.of",
        "wide.layout:Layout._entries",
    ],
    "η": ["design.matrix:DesignMatrix.linear_predictor", "wide.layout:Layout.times"],
    "Gradient and curvature": [
        "design.matrix:DesignMatrix.moments",
        "design.compiled_matrix:CompiledMatrix.moments",
        "wide.layout:Layout.sums",
    ],
    "Loss and scores": [
        "reduction.measures:AboutLabels.__call__",
        "reduction.measures:AtCoefficients.__call__",
        "wide.measures:AtValues.__call__",
        "wide.walk.learner:Walk._outcome",
    ],
    "Reading, stepping and writing each term": [
        "wide.sweep:Sweep.run",
        "wide.walk.learner:Walk._learn",
        "wide.table:Table.values",
        "wide.table:Table.read",
        "wide.table:Table.updated",
    ],
    "Merging and solving": [
        "solvers.least_squares:LeastSquares.update",
        "solvers.newton:Newton.update",
        "wide.solver:Diagonal.update",
    ],
    "Input, engine, state and history": [
        "model:StreamingModel.partial_fit",
        "solvers.passes:Passes.run",
    ],
}


def by_stage(function):
    seconds, within = Counter(dict.fromkeys(STAGES, 0.0)), [0.0]

    def timed(stage, inner):
        def call(*arguments, **keywords):
            within.append(0.0)
            started = perf_counter()
            result = inner(*arguments, **keywords)
            took = perf_counter() - started
            seconds[stage] += took - within.pop()
            within[-1] += took
            return result

        return call

    with ExitStack() as stack:
        for stage, names in STAGES.items():
            for name in names:
                owner, _, method = f"streaming_glm.{name}".rpartition(".")
                inner = getattr(owner := resolve_name(owner), method)
                stack.enter_context(patch.object(owner, method, timed(stage, inner)))
        function()
    return seconds


def cases():
    for family, kind in ((Gaussian(), "linear"), (Binomial(), "logistic")):
        for size, width, count, target in ((100, 20, 1000, 2), (10_000, 50, 100, 2.5)):
            problem = generated(family, size * count, width)
            peer = partial(peers.scikit_learn_sgd, problem, size, scale=False)
            yield f"{size:,} × {width}, {kind}", partial(ours, problem, size), peer, count, target
    stream = wide.batches(*wide_problems.zipf(), wide.BATCH)
    for kind, pair in (
        ("linear", (wide.least_squares, wide.scikit_learn_squares)),
        ("logistic", (wide.ours, wide.scikit_learn)),
    ):
        learners = (partial(learn, stream) for learn in pair)
        yield f"{wide.BATCH:,} wide, {kind}", *learners, len(stream), 2


def main():
    columns = {}
    with threadpool_limits(1):
        for name, own, peer, count, target in cases():
            took = best_seconds({"own": own, "peer": peer}, rounds=2)[0]["peer"]
            seconds = min((by_stage(own) for _ in range(3)), key=Counter.total)
            more = {"All": seconds.total(), "scikit-learn": took, "Allowed": took / target}
            columns[name] = {stage: 1e6 * s / count for stage, s in {**seconds, **more}.items()}
    rows = [
        {"Stage": stage, **{name: round(own[stage]) or "" for name, own in columns.items()}}
        for stage in next(iter(columns.values()))
    ]
    publish("profiles", "Where the time goes", METHOD, rows)


if __name__ == "__main__":
    main()
