"""Many nodes on one PostgreSQL, which decides who serves what."""
