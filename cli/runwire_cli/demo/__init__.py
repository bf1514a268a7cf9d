"""`runwire demo`: a real broker, and stories of the faults that it prevents."""

from runwire_cli.demo.show import run

__all__ = ["run"]
