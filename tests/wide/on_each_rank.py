"""Run under mpiexec by test_engines.py. Rank 0 has no rows."""

from mpi4py import MPI
from numpy.testing import assert_allclose

from streaming_glm import StreamingGLM, mpi
from tests.wide.problems import EITHER_WAY, logistic

X, y = logistic(2000)
rank = MPI.COMM_WORLD.rank
for way in EITHER_WAY:
    shared, alone = StreamingGLM("binomial", **way), StreamingGLM("binomial", **way)
    for start in (0, 1000):
        own = slice(start + (0, 0, 300)[rank], start + (0, 300, 1000)[rank])
        mpi.partial_fit(shared, X[own], y[own])
        alone.partial_fit(X[start : start + 1000], y[start : start + 1000])
    assert_allclose(shared.coef_, alone.coef_, atol=1e-9)
print("agreed")
