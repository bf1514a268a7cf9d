"""`runwire token`: a bearer token for the gateway."""

from typing import Annotated

import typer

from runwire import RunwireError
from runwire_broker.gateway.tokens import issue
from runwire_broker.settings import Settings
from runwire_cli.configured import configured


@configured("jwt_secret", "jwt_audience", "jwt_issuer")
def token(
    settings: Settings,
    subject: Annotated[str, typer.Argument(metavar="SUBJECT", help="Who it is for.")],
    space: Annotated[str | None, typer.Option(help="All that it can see.", show_default="SUBJECT")] = None,
    agents: Annotated[
        str | None, typer.Option(metavar="A,B", help="The only agents that it may call.")
    ] = None,
    expires_s: Annotated[int, typer.Option(min=1, max=10**9, help="How long it lasts.")] = 24 * 3600,
) -> None:
    """Print a bearer token, signed with the setting jwt_secret."""
    if not settings.jwt_secret:
        raise RunwireError("invalid", "There is no jwt_secret. Set RUNWIRE_JWT_SECRET, or give --config.")
    names = None if agents is None else agents.replace(",", " ").split()
    claims = {"audience": settings.jwt_audience, "issuer": settings.jwt_issuer}
    print(issue(settings.jwt_secret, subject, space=space, agents=names, seconds=expires_s, **claims))
