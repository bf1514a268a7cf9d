"""What a caller's version of the AI SDK understands. A chunk that it does not know is fatal to it."""

import re
from typing import NamedTuple

from starlette.datastructures import Headers

from runwire import RunwireError

HEADER = "ai-sdk-version"
_DECLARED = re.compile(r"(\d{1,4})(?:\.(\d{1,4}))?(?:\.(\d{1,4}))?(?:[.+-].*)?")
_IN_USER_AGENT = re.compile(r"\bai-sdk/(\d{1,4})\.(\d{1,4})\.(\d{1,4})")
_REPLACES_FROM = {5: (5, 0, 233), 6: (6, 0, 250), 7: (7, 0, 61)}
"""The first version of each line that replaces the answer that it has loaded with one that it resumes."""


class SdkVersion(NamedTuple):
    """The abilities of one caller. The defaults are the newest version's, as most versions name none."""

    has_approvals: bool = True
    """Whether it knows the chunks and the states of an approval."""
    can_reset: bool = True
    """Whether it can empty a step, and replays an answer that it has loaded without repeating any of it."""
    adds_to_loaded: bool = False
    """Whether it adds all of an answer that it resumes to the one that it has loaded."""
    is_runwires: bool = False
    """Whether it is `RunwireTransport`, which stops reading an answer when it sends the next prompt."""


def version_of(headers: Headers) -> SdkVersion:
    """Return the version that a request declares, or else the one in its `User-Agent`."""
    declared = headers.get(HEADER, "")
    found = _DECLARED.fullmatch(declared) or _IN_USER_AGENT.search(headers.get("user-agent", ""))
    if declared and not _DECLARED.fullmatch(declared):
        raise RunwireError("invalid", f"Bad `{HEADER}`. Give the version of `ai`, such as 6.0.246.")
    if not found:
        return SdkVersion()
    number = tuple(map(int, found.groups("0")))
    return SdkVersion(
        has_approvals=number >= (6,),
        can_reset=number >= (7, 1),
        adds_to_loaded=number < _REPLACES_FROM.get(number[0], ()),
        is_runwires=declared.endswith("+runwire"),
    )
