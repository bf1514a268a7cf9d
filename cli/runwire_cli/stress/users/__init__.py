"""The simulated users of a stress run, who hold their conversations from the runner's own process."""
