"""The arguments that several commands share."""

from typing import Annotated

import typer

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
