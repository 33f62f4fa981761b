"""The SQLite file that holds a whole contest. A change is on disk before it is acknowledged."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from dpcore.errors import InputError
from dpcore.server.rules import GUESSES, STAGES, Stage

FILE_NAME = "contest.sqlite"
SCHEMA_VERSION = 1
_APPLICATION_ID = int.from_bytes(b"dpcs")

# Large columns come last, so that reading the scores never reads the files.
_SCHEMA = f"""
CREATE TABLE contest (
    id TEXT NOT NULL, stage INTEGER NOT NULL, caption TEXT NOT NULL, secret_hash TEXT NOT NULL);
CREATE TABLE original (m BLOB NOT NULL, t BLOB NOT NULL);
CREATE TABLE teams (
    id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL, name_key TEXT NOT NULL UNIQUE,
    method TEXT, secret_hash TEXT UNIQUE, CHECK ((method IS NULL) != (secret_hash IS NULL)));
CREATE TABLE sessions (
    token_hash TEXT PRIMARY KEY, team INTEGER REFERENCES teams ON DELETE CASCADE);
CREATE TABLE entries (
    round INTEGER NOT NULL, team INTEGER NOT NULL REFERENCES teams ON DELETE CASCADE,
    score TEXT NOT NULL, warnings TEXT NOT NULL, p BLOB NOT NULL, m BLOB NOT NULL, t BLOB NOT NULL,
    PRIMARY KEY (round, team));
CREATE TABLE guesses (
    round INTEGER NOT NULL, target INTEGER NOT NULL, team INTEGER NOT NULL REFERENCES teams,
    number INTEGER NOT NULL CHECK (number BETWEEN 1 AND {GUESSES}), rate REAL NOT NULL,
    q BLOB NOT NULL, PRIMARY KEY (round, target, team, number),
    FOREIGN KEY (round, target) REFERENCES entries);
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {SCHEMA_VERSION}
"""


class Database:
    """Transactions on a contest's file, from any thread."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / FILE_NAME
        self._writer = threading.Lock()  # SQLite's own waiting polls, and can starve a writer

    def exists(self) -> bool:
        """Whether the file holds a contest. Any other file of that name is refused."""
        if not self.path.exists():
            return False
        try:
            with self.reading() as db:
                kind, version, tables = db.execute(
                    "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master) "
                    "FROM pragma_application_id, pragma_user_version"
                ).fetchone()
        except sqlite3.DatabaseError as error:
            raise InputError(
                f"{self.path} cannot be read: {error}. Restore a copy, or use another folder."
            ) from None
        if tables and kind != _APPLICATION_ID:
            raise InputError(f"{self.path} is not a dpcore contest. Use another folder.")
        if version > SCHEMA_VERSION:
            raise InputError(
                f"{self.path} has schema version {version}, and this dpcore reads up to "
                f"{SCHEMA_VERSION}. Upgrade dpcore."
            )
        return bool(tables)

    @contextmanager
    def creating(self) -> Iterator[sqlite3.Connection]:
        """The transaction that makes the tables, so that a contest is whole or absent."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.path.touch(mode=0o600)
        with closing(self._connect()) as db:
            db.execute("PRAGMA journal_mode = WAL")
        with self.writing() as db:
            for statement in _SCHEMA.split(";"):
                db.execute(statement)
            yield db

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        """One consistent view."""
        with closing(self._connect()) as db:
            db.execute("BEGIN")
            yield db

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """The only writer until the block ends; what it has checked cannot change meanwhile."""
        with self._writer, closing(self._connect()) as db:
            db.execute("PRAGMA foreign_keys = ON")
            db.execute("PRAGMA synchronous = FULL")
            db.execute("BEGIN IMMEDIATE")
            yield db
            db.execute("COMMIT")

    def _connect(self) -> sqlite3.Connection:
        db = sqlite3.connect(self.path, timeout=30, isolation_level=None)
        db.row_factory = sqlite3.Row
        return db


def stage_of(db: sqlite3.Connection) -> Stage:
    return STAGES[db.execute("SELECT stage FROM contest").fetchone()[0]]
