"""The check that runwire supports this operating system."""

import sys

REFUSAL = (
    "Windows is not supported. runwire needs Linux or macOS: on Windows, run it in WSL 2 or a container."
    if sys.platform == "win32"
    else ""
)
"""The error message for an unsupported system, or empty. runwire needs POSIX locks, modes and signals."""
