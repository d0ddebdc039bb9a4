"""One line for each failure that the user can repair."""

import errno
import os
import sys

from tfaf.errors import UserError

_MAKE_ROOM = "make room, and run the same command again"
_WRITE_REMEDIES = {
    errno.ENOSPC: _MAKE_ROOM,
    errno.EDQUOT: _MAKE_ROOM,
    errno.EFBIG: "write to a place that allows larger files",
    errno.EROFS: "write to another place",
    errno.EACCES: "check the permissions",
}
_OUT_OF_MEMORY = "out of memory; use smaller batches, or raise train.accumulation_steps"


def explain(error: Exception) -> str | None:
    """Returns a one-line message, or None for a fault in tfaf, which keeps its traceback."""
    if isinstance(error, UserError):
        return str(error)
    if isinstance(error, MemoryError):
        return _OUT_OF_MEMORY
    if isinstance(error, OSError):
        where = f"{error.filename}: " if error.filename else ""
        remedy = _WRITE_REMEDIES.get(error.errno or 0, "check the path")
        return f"{where}{error.strerror or error}; {remedy}"
    tensorflow = sys.modules.get("tensorflow")
    if not (tensorflow and isinstance(error, tensorflow.errors.OpError)):
        return None
    # TensorFlow has one class for a lack of disk space and of memory, and only the text differs.
    for code, remedy in _WRITE_REMEDIES.items():
        if os.strerror(code) in str(error):
            return f"cannot write: {os.strerror(code)}; {remedy}"
    return _OUT_OF_MEMORY if isinstance(error, tensorflow.errors.ResourceExhaustedError) else None
