"""mpiexec -n 8 python jobs/mpi_fit.py --input data/ --label y --family binomial --model out.glm"""

import sys

from streaming_glm.cli import mpi_fit

if __name__ == "__main__":
    sys.exit(mpi_fit.main())
