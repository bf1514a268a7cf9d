"""The store that a cluster shares. It needs the postgres extra."""
