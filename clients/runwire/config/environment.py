"""What other programs put in our environment, and how they spell the values of settings."""

import re

_LINK = re.compile(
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
    """Whether Kubernetes or Docker sets this, for a Service or a link named `runwire` or `runwire-...`."""
    return bool(_LINK.fullmatch(f"{variable}={value}"))


def usual_spelling(choice: str) -> str:
    """A log level, a truth value or another choice as we write it: `WARN` is `warning`, `Yes` is `true`."""
    word = choice.strip().lower()
    return _SYNONYMS.get(word, word)
