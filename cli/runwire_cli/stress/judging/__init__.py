"""How a stress run is judged: the checks of the promises, and the evidence that they read. No I/O."""
