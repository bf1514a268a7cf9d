"""The subcommands of `runwire`, and the flags that they share."""
