"""The `runwire` command. Its modules are private."""
