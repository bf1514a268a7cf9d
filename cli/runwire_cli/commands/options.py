"""The flags that several commands share, and how those flags choose a broker."""

import difflib
import os
from contextlib import AbstractAsyncContextManager
from typing import Annotated, Any

import typer

import runwire
from runwire import Client, RunwireError
from runwire.config.addresses import DEFAULT_URL
from runwire.config.data_folder import url_or_folder
from runwire.config.environment import is_service_link, usual_spelling

RunId = Annotated[str, typer.Argument(metavar="RUN", help="The run's id.")]
Url = Annotated[
    str | None,
    typer.Option(
        "--url",
        metavar="URL",
        help="The broker's address, with ?key=FILE if it has keys.",
        show_default=f"RUNWIRE_URL, else {DEFAULT_URL}",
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


def choice(*choices: str, **option: Any) -> Any:
    """Make an option that takes one of `choices`, in any spelling that the broker's settings accept."""

    def parse(text: str) -> str:
        if usual_spelling(text) not in choices:
            raise typer.BadParameter(f"{text!r} is not one of {', '.join(choices)}.")
        return usual_spelling(text)

    return typer.Option(parser=parse, metavar="|".join(choices), **option)


def chosen_url(url: str | None, data: str | None) -> str:
    """Return the `url` to pass to `runwire.connect` along with `data=`. Either flag overrides RUNWIRE_URL.

    RUNWIRE_DATA is not read: a broker and its workers may share one environment, but not one disk.
    """
    if data is None:
        return (os.environ.get("RUNWIRE_URL") or DEFAULT_URL) if url is None else url
    if url is not None:
        raise typer.BadParameter("Give --url or --data, not both.")
    return DEFAULT_URL


def connect(
    url: str | None, data: str | None, space: str, timeout_s: float
) -> AbstractAsyncContextManager[Client]:
    """Connect a client to the broker and the space that the shared flags name."""
    return runwire.connect(chosen_url(url, data), data=data, space=space, timeout_s=timeout_s)


def find_broker(url: str | None, data: str | None) -> str:
    """Return the broker's address at this moment, from --url or from the data folder.

    It is for commands that connect once, and do not follow a folder's broker to a new port.
    """
    broker = url_or_folder(chosen_url(url, data), data)
    return broker if isinstance(broker, str) else broker.require_url()


def check_variables() -> None:
    """Refuse an environment variable that looks like a misspelling of one that client commands read.

    Otherwise a command would silently act on the default broker or space.
    """
    known = ("CONFIG", "LOCAL_KEY", "SPACE", "URL")
    for variable, value in os.environ.items():
        prefix, _, name = variable.upper().partition("_")
        near = difflib.get_close_matches(name, known, cutoff=0.65) if prefix == "RUNWIRE" else []
        if near and variable != f"RUNWIRE_{near[0]}" and not is_service_link(variable, value):
            raise RunwireError("invalid", f"Unknown variable {variable!r}. Did you mean RUNWIRE_{near[0]}?")
