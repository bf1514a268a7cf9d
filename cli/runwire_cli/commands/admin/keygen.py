"""`runwire keygen`: makes the key file of a server or of a client."""

import json
from pathlib import Path
from typing import Annotated

import typer

from runwire.config.keys import Keys
from runwire_cli.output.terminal import say


def keygen(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The key file to make. It must not exist.")],
    server: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Make a client's, for the server that this key file belongs to."),
    ] = None,
) -> None:
    """Make a server's key file, or with --server a client's."""
    keys = Keys.new(None if server is None else Keys.read(server).server)
    keys.write(file.expanduser())
    if keys.is_server:
        say(f"Wrote {file}. Give every node a copy, and this setting:")
        print(f"key = {json.dumps(str(file), ensure_ascii=False)}", flush=True)
    else:
        say(f"Wrote {file}. End the client's address with ?key={file}, and add this to client_keys:")
        print(keys.public.hex(), flush=True)
