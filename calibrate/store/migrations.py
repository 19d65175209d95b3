"""The store's schema, as numbered steps. A released step is never edited: add another."""

MIGRATIONS: tuple[tuple[str, ...], ...] = (
    (
        """CREATE TABLE generations (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            scope TEXT NOT NULL,
            opened_at REAL NOT NULL,
            finished INTEGER NOT NULL DEFAULT 0
        )""",
        "CREATE INDEX generations_by_scope ON generations (scope, id)",
        """CREATE TABLE replies (
            id INTEGER PRIMARY KEY,
            generation INTEGER NOT NULL REFERENCES generations (id),
            key TEXT NOT NULL,
            case_id TEXT NOT NULL,
            repeat INTEGER NOT NULL,
            received_at REAL NOT NULL,
            seconds REAL NOT NULL,
            text TEXT NOT NULL,
            stop TEXT NOT NULL,
            model TEXT NOT NULL,
            response_id TEXT NOT NULL,
            input_tokens INTEGER,
            output_tokens INTEGER,
            cost_usd REAL,
            details TEXT
        )""",
        "CREATE INDEX replies_by_key ON replies (generation, key)",
    ),
)
