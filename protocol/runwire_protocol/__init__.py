"""What the broker and its clients agree on: commands, events, state and limits. No I/O."""
