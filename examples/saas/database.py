"""The app's own data. There is no table of chats or messages: runwire has those.

Each statement is a transaction. All are small and local, so they run on the event loop. For a database on
another machine, use an async driver.
"""

import os
import sqlite3
from pathlib import Path

FOLDER = Path(os.environ.get("SAAS_DATA", "saas-data"))
FOLDER.mkdir(mode=0o700, parents=True, exist_ok=True)

db = sqlite3.connect(FOLDER / "app.db", isolation_level=None)
db.row_factory = sqlite3.Row
db.executescript("""
    PRAGMA journal_mode = WAL;
    PRAGMA foreign_keys = ON;

    CREATE TABLE IF NOT EXISTS users (name TEXT PRIMARY KEY, salt BLOB, password_hash BLOB, budget INTEGER);
    CREATE TABLE IF NOT EXISTS sessions (token_hash BLOB PRIMARY KEY, user TEXT, expires_at REAL);
    CREATE TABLE IF NOT EXISTS shares (
        guest TEXT REFERENCES users, owner TEXT, chat TEXT, PRIMARY KEY (guest, owner, chat)
    );
    CREATE TABLE IF NOT EXISTS charges (change_id TEXT PRIMARY KEY, user TEXT, month TEXT, tokens INTEGER);
    CREATE TABLE IF NOT EXISTS notices (change_id TEXT PRIMARY KEY, user TEXT, chat TEXT, text TEXT);

    CREATE INDEX IF NOT EXISTS shares_by_owner ON shares (owner);
    CREATE INDEX IF NOT EXISTS charges_by_month ON charges (user, month);
    CREATE INDEX IF NOT EXISTS notices_by_user ON notices (user);
""")
