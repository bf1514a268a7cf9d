"""`runwire token`: prints a bearer token for the gateway."""

from typing import Annotated, get_args

import typer

from runwire.config.local_key import keys_of
from runwire_broker.gateway.auth.identity import ActionName
from runwire_broker.gateway.auth.tokens import LASTS_S, Issuer
from runwire_broker.settings import Settings
from runwire_cli.commands.settings_flags import with_settings


@with_settings("key", "jwt_secret", "jwt_audience", "jwt_issuer", "jwt_space_claim")
def token(
    settings: Settings,
    subject: Annotated[str, typer.Argument(metavar="SUBJECT", help="Who it is for.")],
    space: Annotated[str | None, typer.Option(help="All that it can see.", show_default="SUBJECT")] = None,
    agents: Annotated[
        str | None, typer.Option(metavar="A,B", help="The only agents that it may call.")
    ] = None,
    can: Annotated[
        str | None,
        typer.Option(
            metavar="A,B",
            help=f"The only actions that it may do, of: {', '.join(get_args(ActionName))}.",
            show_default="all but append, or read with --run",
        ),
    ] = None,
    run: Annotated[
        list[str] | None,
        typer.Option(metavar="ID", help="The only run that it has, with its children. Repeat it for more."),
    ] = None,
    expires_s: Annotated[int, typer.Option(min=1, max=10**9, help="How long it lasts.")] = LASTS_S,
) -> None:
    """Print a bearer token, made from the setting jwt_secret, else from key, else from your local key."""
    issuer = Issuer.of_settings(settings) if settings.jwt_secret else Issuer.of_keys(keys_of(settings.key))
    print(
        issuer.issue(
            subject, space=space, agents=_names(agents), can=_names(can), runs=run or (), seconds=expires_s
        )
    )


def _names(listed: str | None) -> list[str] | None:
    return None if listed is None else listed.replace(",", " ").split()
