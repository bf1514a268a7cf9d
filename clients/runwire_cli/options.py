"""The arguments that several commands share."""

import difflib
import os
from typing import Annotated

import typer

from runwire import RunwireError

RunId = Annotated[str, typer.Argument(metavar="RUN", help="The run's id.")]
Url = Annotated[
    str,
    typer.Option(
        "--url",
        envvar="RUNWIRE_URL",
        metavar="URL",
        help="The broker's address, with ?key=FILE if it has keys.",
    ),
]
Space = Annotated[str, typer.Option(envvar="RUNWIRE_SPACE", help="The space that the runs are in.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Timeout = Annotated[float, typer.Option(min=0.1, help="How long to wait for the broker to answer.")]

TIMEOUT_S = 10


def check_variables() -> None:
    """With one of these misspelled, a command would act on the default broker or space without a word."""
    known = ("CONFIG", "LOCAL_KEY", "SPACE", "URL")
    for variable in os.environ:
        prefix, _, name = variable.upper().partition("_")
        near = difflib.get_close_matches(name, known, cutoff=0.65) if prefix == "RUNWIRE" else []
        if near and variable != f"RUNWIRE_{near[0]}":
            raise RunwireError("invalid", f"Unknown variable {variable!r}. Did you mean RUNWIRE_{near[0]}?")
