"""The arguments that several commands share."""

import difflib
import os
from typing import Annotated

import typer

from runwire import RunwireError
from runwire.addresses import DEFAULT_URL
from runwire.data_folder import broker_url

RunId = Annotated[str, typer.Argument(metavar="RUN", help="The run's id.")]
Url = Annotated[
    str | None,
    typer.Option(
        "--url",
        metavar="URL",
        help="The broker's address, with ?key=FILE if it has keys.",
        show_default=f"RUNWIRE_URL, else by RUNWIRE_DATA, else {DEFAULT_URL}",
    ),
]
DataFolder = Annotated[
    str | None,
    typer.Option("--data", metavar="FOLDER", help="In place of --url: the folder that the broker has open."),
]
Space = Annotated[str, typer.Option(envvar="RUNWIRE_SPACE", help="The space that the runs are in.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Timeout = Annotated[float, typer.Option(min=0.1, help="How long to wait for the broker to answer.")]

TIMEOUT_S = 10


def find_broker(url: str | None, data: str | None) -> str:
    """The broker's address. Either flag comes before either variable."""
    if url is not None and data is not None:
        raise typer.BadParameter("Give --url or --data, not both.")
    if url is None and data is None:
        url, data = os.environ.get("RUNWIRE_URL") or None, os.environ.get("RUNWIRE_DATA") or None
    return broker_url(DEFAULT_URL, data) if url is None else url


def check_variables() -> None:
    """With one of these misspelled, a command would act on the default broker or space without a word."""
    known = ("CONFIG", "DATA", "LOCAL_KEY", "SPACE", "URL")
    for variable in os.environ:
        prefix, _, name = variable.upper().partition("_")
        near = difflib.get_close_matches(name, known, cutoff=0.65) if prefix == "RUNWIRE" else []
        if near and variable != f"RUNWIRE_{near[0]}":
            raise RunwireError("invalid", f"Unknown variable {variable!r}. Did you mean RUNWIRE_{near[0]}?")
