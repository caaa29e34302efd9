"""Ridge regression on a stream: `spark-submit jobs/stream_ridge.py --help`."""

import sys

from streaming_glm.cli import main, stream

sys.exit(main.run(stream, default_alpha=1e-3))
