"""`python -m benchmarks [NAME ...]` runs benchmarks and rewrites their pages in the docs."""

import os
import subprocess
import sys

NAMES = ["memory", "one_pass", "drift", "sweep", "wide", "profiles", "files", "mpi", "spark"]


def main(chosen: list[str]) -> None:
    # Every contender gets the BLAS kernels that suit the processor.
    environment = {
        k: v for k, v in os.environ.items() if k not in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
    }
    for name in chosen or NAMES:
        subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=True, env=environment)


if __name__ == "__main__":
    main(sys.argv[1:])
