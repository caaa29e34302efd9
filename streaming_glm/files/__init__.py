"""Data files as Arrow record batches. This package knows nothing of models or engines.

found = find(["data/"])                     # which files
wanted = schema(found, ["y"], others=True)  # which columns, of which kinds
for part in divide(found, 4)[0]:            # one worker's share
    for batch in read(part, wanted): ...
"""

from streaming_glm.files.listing import File, Part, ReadOptions, divide, file_under, find
from streaming_glm.files.reading import read, read_with_originals, schema

__all__ = [
    "File",
    "Part",
    "ReadOptions",
    "divide",
    "file_under",
    "find",
    "read",
    "read_with_originals",
    "schema",
]
