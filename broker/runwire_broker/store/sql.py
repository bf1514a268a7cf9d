"""What the SQL of both stores shares."""

from runwire_actors.storage import OUTBOX, UNFINISHED

LEFT_OVER = f"owner IN ('{OUTBOX}', '{UNFINISHED}')"
"""A partial index has this condition too, so it is part of the format."""

EXPIRED_PER_COMMIT = 5000
