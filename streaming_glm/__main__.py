import sys

from streaming_glm.cli.main import main

sys.exit(main())
