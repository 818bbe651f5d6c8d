"""Saying which file is at fault, and why."""

import os
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

from greycard.errors import FileError, GreycardError, MissingExtraError


class CodecError(GreycardError):
    """A library's own complaint, which names neither the file nor what was being done."""


# What the decoders raise when a file is not what it claims to be.
_DECODER_ERRORS = (ValueError, RuntimeError, EOFError, SyntaxError, struct.error, zlib.error)


@contextmanager
def blamed(path: str | os.PathLike[str], problem: str = "is truncated or damaged") -> Iterator[None]:
    """Turn what goes wrong with a file into a `FileError` that names it."""
    try:
        yield
    except (FileError, MissingExtraError):
        raise
    except OSError as error:
        raise FileError(path, error.strerror or f"{problem}: {error}") from error
    except MemoryError as error:
        raise FileError(path, "is too large for the memory that is free") from error
    except _DECODER_ERRORS as error:
        worded = isinstance(error, GreycardError) and not isinstance(error, CodecError)
        raise FileError(path, str(error) if worded else f"{problem}: {' '.join(str(error).split())}") from error
