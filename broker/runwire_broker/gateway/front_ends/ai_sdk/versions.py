"""What a caller's version of the AI SDK understands. A chunk that it does not know is fatal to it."""

import re
from typing import NamedTuple

from starlette.datastructures import Headers

from runwire import RunwireError

HEADER = "ai-sdk-version"
_DECLARED = re.compile(r"(\d{1,4})(?:\.(\d{1,4}))?(?:[.+-].*)?")
_IN_USER_AGENT = re.compile(r"\bai-sdk/(\d{1,4})\.(\d{1,4})\.")


class SdkVersion(NamedTuple):
    """The abilities of one caller. The defaults are the newest version's, as most versions name none."""

    has_approvals: bool = True
    """Whether it knows the chunks and the states of an approval."""
    can_reset: bool = True
    """Whether it can empty a step, and replaces the answer that it has loaded with one that it resumes."""
    leaves_old_streams: bool = False
    """Whether it stops reading an answer when it sends the next prompt, as `RunwireTransport` does."""


def version_of(headers: Headers) -> SdkVersion:
    """Return the version that a request declares, or else the one in its `User-Agent`."""
    declared = headers.get(HEADER, "")
    found = _DECLARED.fullmatch(declared) or _IN_USER_AGENT.search(headers.get("user-agent", ""))
    if declared and not _DECLARED.fullmatch(declared):
        raise RunwireError("invalid", f"Bad `{HEADER}`. Give the version of `ai`, such as 6.0.246.")
    if not found:
        return SdkVersion()
    number = int(found[1]), int(found[2] or 0)
    return SdkVersion(number >= (6, 0), number >= (7, 1), declared.endswith("+runwire"))
