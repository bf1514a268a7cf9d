"""The `runwire` command. Its modules are private. Importing it on an unsupported platform exits."""

from runwire_protocol import platforms

if platforms.REFUSAL:
    raise SystemExit(f"runwire: {platforms.REFUSAL}")
