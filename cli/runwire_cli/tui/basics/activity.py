"""Draws the spinner and the age that show a run's activity, in its tab and in the status line."""

from rich.spinner import Spinner
from textual.content import Content

from runwire_cli.output.terminal import duration

SPINNER = Spinner("dots").frames
FRAME_S = 0.1
"""How long each frame of the spinner shows, and so how often the app redraws what changes with time."""


def activity_indicator(activity: str, started_at: float | None, now: float, *, live: bool) -> Content:
    """Return a spinner, or "?" for an open question, followed by the turn's age. An idle run has neither.

    Nothing spins while the view is not `live`, because nothing is known while the broker is out of reach.
    """
    if activity == "idle":
        return Content()
    is_asking = activity == "waiting_for_user"
    if not live:
        sign = "◌"
    elif is_asking:
        sign = "?"
    else:
        sign = SPINNER[int(now / FRAME_S) % len(SPINNER)]
    age = "" if started_at is None else f" {duration(now - started_at)}"
    return Content.styled(f"{sign}{age} ", "bold $text-warning" if is_asking else "$text-accent")
