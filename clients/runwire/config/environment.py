"""Tolerance in reading settings: variables that other programs set, and other spellings of values."""

import re

_SERVICE_LINK = re.compile(
    r"RUNWIRE(?:_\w+)?_(?:"
    r"(?:SERVICE_(?:HOST|PORT(?:_\w+)?)|PORT_\d+_(?:TCP|UDP|SCTP)(?:_[A-Z_]+)?|ENV_[^=]+)=.*"
    r"|PORT=(?:tcp|udp|sctp)://.*"
    r"|NAME=/.*)",
    re.DOTALL,
)
_SYNONYMS = {
    **dict.fromkeys(["yes", "on"], "true"),
    **dict.fromkeys(["no", "off"], "false"),
    **dict.fromkeys(["critical", "fatal"], "error"),
    "warn": "warning",
}


def is_service_link(variable: str, value: str) -> bool:
    """Whether an environment variable is one that Kubernetes or Docker sets, and so is none of our settings.

    They set variables such as `RUNWIRE_SERVICE_HOST` for a Service or a link named `runwire` or `runwire-*`.
    """
    return bool(_SERVICE_LINK.fullmatch(f"{variable}={value}"))


def usual_spelling(choice: str) -> str:
    """Normalize the value of a setting that has fixed choices: `WARN` gives `warning`, `Yes` gives `true`."""
    word = choice.strip().lower()
    return _SYNONYMS.get(word, word)
