"""The programs that the servers run. Rivals import `graph` and `model`, so those use nothing of runwire."""
