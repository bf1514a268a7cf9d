"""Many viewers of few runs, through the gateway and through a hand-made relay of Redis pub/sub."""
