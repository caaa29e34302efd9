"""Any generalized linear model on a stream: `spark-submit jobs/stream_glm.py --help`."""

import sys

from streaming_glm.cli import main, stream

sys.exit(main.run(stream))
