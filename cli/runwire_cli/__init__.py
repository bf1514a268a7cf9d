"""The `runwire` command. Its modules are private."""

from runwire_protocol import platforms

if platforms.REFUSAL:
    raise SystemExit(f"runwire: {platforms.REFUSAL}")
