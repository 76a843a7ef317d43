"""Reading the file that a query names, if it lies under a root that the operator has opened."""

import errno
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from beam_jobs.query.outages import REFUSED_PATH_ERRORS
from beam_jobs.queues.messages import MAX_INPUT_BYTES, MAX_INPUT_MEGABYTES, BadQueryError
from beam_jobs.storage import files

_LONGEST_URI_BYTES = 1024  # the limit of S3 and Google Cloud Storage for an object's name


def read_inside_roots(asked: str, roots: Sequence[str]) -> bytes:
    """From the first root that has the file. Raises `BadQueryError` unless a retry could help."""
    if not (places := list(_places_inside_roots(asked, roots))):
        raise BadQueryError("that uri is outside the input roots that this job was given")
    try:
        for uri in places:
            # Reading a pipe or a device might never end.
            if (found := files.stat(uri)) and (files.is_remote(uri) or Path(uri).is_file()):
                if found.size > MAX_INPUT_BYTES:
                    raise BadQueryError(f"larger than the limit of {MAX_INPUT_MEGABYTES} MB")
                return files.read(uri)
    except OSError as error:
        if error.errno == errno.ENOENT or error.errno in REFUSED_PATH_ERRORS:
            raise BadQueryError(f"that uri cannot be read: {error.strerror}") from None
        raise
    raise BadQueryError("there is no file at that uri")


def _places_inside_roots(uri: str, roots: Sequence[str]) -> Iterator[str]:
    """Where the uri leads under each root. One on a disk may be relative to its root."""
    if not uri.isprintable() or len(uri.encode()) >= _LONGEST_URI_BYTES or ".." in uri.split("/"):
        return
    for root in roots:
        if files.is_remote(root):
            if uri.startswith(f"{root}/"):
                yield uri
        elif not files.is_remote(uri):
            real = os.path.realpath(files.local_path(str(Path(root, uri))))  # where links lead
            if Path(real).is_relative_to(os.path.realpath(files.local_path(root))):
                yield real
