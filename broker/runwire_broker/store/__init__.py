"""The two stores that keep the actors' records, SQLite and PostgreSQL, and the backups of both."""
