"""CPU time and memory at a usual size and at ten times it, for each thing that can grow."""
