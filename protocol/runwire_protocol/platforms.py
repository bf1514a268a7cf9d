"""Where runwire runs."""

import sys

REFUSAL = (
    "Windows is not supported. runwire needs Linux or macOS: on Windows, run it in WSL 2 or a container."
    if sys.platform == "win32"
    else ""
)
"""Why runwire cannot run here, if it cannot. It needs POSIX file locks, file modes and signals."""
