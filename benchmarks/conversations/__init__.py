"""What a long conversation, many conversations and search cost, on SQLite and on PostgreSQL."""
