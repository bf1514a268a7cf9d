"""The limits on how much a worker takes on at once: its slots for turns, its threads and its memory."""
