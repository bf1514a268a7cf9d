"""Starts the program, both as `runwire` and as `python -m runwire_cli`."""

from runwire_cli.loading import loading


def start() -> None:
    with loading():
        from runwire_cli.main import main
    main()


if __name__ == "__main__":
    start()
