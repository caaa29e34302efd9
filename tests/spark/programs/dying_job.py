"""Runs jobs/stream_glm.py, and kills it with SIGKILL at a chosen point of its second batch."""

import itertools
import os
import runpy
import signal
import sys

from streaming_glm.storage import places

point, calls = sys.argv.pop(1), itertools.count(1)
write = places.write


def die():
    os.killpg(0, signal.SIGKILL)  # The group is this job's own: see crashes.launch.


def write_and_die(location, data):
    if next(calls) < 2:
        return write(location, data)
    if point == "during the write":
        with places.writing(location) as file:
            file.write(data[: len(data) // 2])
            file.flush()
            die()
    if point == "during a write with no rename":
        write(location, data[: len(data) // 2])
    if point == "before the commit":
        write(location, data)
    die()


assert os.getpgid(0) in (os.getpid(), os.getppid())
places.write = write_and_die
runpy.run_path("jobs/stream_glm.py", run_name="__main__")
