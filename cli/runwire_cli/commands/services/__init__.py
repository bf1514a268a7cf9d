"""The commands that keep running: a broker, a gateway or a worker."""
