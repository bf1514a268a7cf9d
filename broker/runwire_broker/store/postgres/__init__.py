"""The PostgreSQL store, which the nodes of a cluster share. It needs the `postgres` extra."""
