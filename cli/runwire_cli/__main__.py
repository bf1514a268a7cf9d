"""Makes `python -m runwire_cli` the same program as `runwire`."""

from runwire_cli.main import main

main()
