"""`runwire stress`: load and faults on real processes, and a verdict on each promise."""
