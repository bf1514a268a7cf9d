"""What `runwire demo` runs: a real broker, and five short stories of the faults that it prevents."""
