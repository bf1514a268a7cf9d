"""How much a worker takes on at once: turns, threads and memory."""
