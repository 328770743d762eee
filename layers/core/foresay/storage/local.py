"""Stores data on this machine: plain files, and one SQLite database that several processes may share."""

import io
import os
import shutil
import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import orjson

from foresay.domain.errors import StoreError
from foresay.domain.times import Clock
from foresay.storage.protocols import Add, Change, Delete, Fields, Put, Row, Store

_SCHEMA = """
CREATE TABLE IF NOT EXISTS rows (
    partition TEXT NOT NULL, key TEXT NOT NULL, fields TEXT NOT NULL, expires REAL,
    PRIMARY KEY (partition, key)
);
CREATE INDEX IF NOT EXISTS by_expiry ON rows (expires) WHERE expires IS NOT NULL;
"""
_UNEXPIRED = "(expires IS NULL OR expires > ?)"
_BLOB_KEYS = """
SELECT json_extract(fields, '$.blob') FROM rows WHERE fields LIKE '{"blob":%"cache/expiring/%"}'
"""
_LOCK_WAIT_S = 10
_SWEEP_EVERY_S = 600


def local_store(home: Path, clock: Clock) -> Store:
    """Return a store that keeps everything in the folder `home`."""
    return Store(FileBlobs(home), SqliteTable(home / "foresay.db", clock))


def write_atomically(path: Path | str, data: bytes) -> None:
    """Write a file through a temporary one, so that no reader ever sees it half written."""
    folder = os.path.dirname(path)
    temporary = os.path.join(folder, f".{os.getpid()}-{threading.get_ident()}.tmp")
    try:
        try:
            _write(temporary, data)
        except FileNotFoundError:
            os.makedirs(folder, exist_ok=True)
            _write(temporary, data)
        os.replace(temporary, path)
    except OSError as error:
        with suppress(OSError):
            os.unlink(temporary)
        raise StoreError(f"cannot write {path}: {error.strerror}") from error


def _write(path: str, data: bytes) -> None:
    # Given a size for its buffer, `open` does not ask whether the file is a terminal.
    with open(path, "wb", buffering=io.DEFAULT_BUFFER_SIZE) as file:
        file.write(data)


class FileBlobs:
    """Implements `Blobs` with the files under one folder."""

    def __init__(self, root: Path) -> None:
        self._root = root

    def put(self, key: str, data: bytes) -> None:
        write_atomically(self.location(key), data)

    def get(self, key: str) -> bytes | None:
        try:
            return self._path(key).read_bytes()
        except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
            return None
        except OSError as error:
            raise StoreError(f"cannot read {self._path(key)}: {error.strerror}") from error

    def keys(self, prefix: str) -> Iterator[str]:
        files = (path for path in self._path(prefix).rglob("[!.]*") if path.is_file())
        return iter(sorted(path.relative_to(self._root).as_posix() for path in files))

    def delete(self, key: str) -> None:
        """Remove a file, if it is there."""
        with suppress(OSError):
            self._path(key).unlink()
            # Each folder goes with its last file. One that still has others raises.
            for folder in Path(key).parents[:-2]:
                (self._root / folder).rmdir()

    def sizes(self, prefix: str) -> dict[str, int]:
        return {key: os.path.getsize(self.location(key)) for key in self.keys(prefix)}

    def upload(self, key: str, path: Path) -> None:
        self._path(key).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, self._path(key))

    def local_copy(self, key: str, folder: Path) -> Path:
        return self._path(key)

    def location(self, key: str) -> str:
        if key.startswith("/") or ".." in key.split("/") or "\\" in key or "\0" in key:
            raise StoreError(f"{key!r} is not a key inside the store")
        return f"{self._root}{os.sep}{key}"

    def _path(self, key: str) -> Path:
        return Path(self.location(key))


class SqliteTable:
    """Implements `Table` with a SQLite database, and deletes expired rows as it writes."""

    def __init__(self, path: Path, clock: Clock) -> None:
        self._path = path
        self._clock = clock
        # Reads have their own connection, so that they go on while a write waits for another process.
        self._reader, self._writer = _Connection(path), _Connection(path)
        self._swept_at = float("-inf")

    def get(self, partition: str, key: str) -> Row | None:
        with self._reader.borrowed() as database:
            fields = self._fields(database, partition, key)
        return None if fields is None else Row(key, fields)

    def rows(
        self,
        partition: str,
        *,
        prefix: str = "",
        after: str | None = None,
        descending: bool = False,
        limit: int | None = None,
    ) -> list[Row]:
        # One lower and one upper bound, so that SQLite seeks straight to the page.
        low, high = prefix, prefix + "\U0010ffff"
        if after is not None:
            low, high = (low, min(high, after)) if descending else (max(low, after), high)
        sql = (
            "SELECT key, fields FROM rows WHERE partition = ? AND key >= ? AND key < ? AND key IS NOT ?"
            f" AND {_UNEXPIRED} ORDER BY key {'DESC' if descending else 'ASC'} LIMIT ?"
        )
        with self._reader.borrowed() as database:
            found = database.execute(sql, (partition, low, high, after, self._now(), limit or -1)).fetchall()
            return [Row(key, orjson.loads(fields)) for key, fields in found]

    def lasting(self, prefix: str) -> Iterator[tuple[str, Row]]:
        sql = (
            "SELECT partition, key, fields FROM rows WHERE (partition, key) > (?, ?) AND partition < ?"
            " AND expires IS NULL ORDER BY partition, key LIMIT 500"
        )
        after = prefix, ""
        while True:
            with self._reader.borrowed() as database:
                found = database.execute(sql, (*after, prefix + "\U0010ffff")).fetchall()
            if not found:
                return
            yield from ((partition, Row(key, orjson.loads(fields))) for partition, key, fields in found)
            after = found[-1][:2]

    def compact(self) -> None:
        with self._writer.borrowed() as database:
            database.executescript("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")

    def write(self, *changes: Change) -> bool:
        with self._writer.borrowed() as database:
            database.execute("BEGIN IMMEDIATE")
            try:
                applied = all(self._apply(database, change) for change in changes)
                if applied:
                    if self._now() >= self._swept_at + _SWEEP_EVERY_S:
                        self._delete_expired(database)
                    database.commit()
            finally:
                database.rollback()
        return applied

    def write_each(self, changes: Sequence[Change]) -> None:
        if changes:
            self.write(*changes)

    def _apply(self, database: sqlite3.Connection, change: Change) -> bool:
        """Make one change inside a transaction, and return whether its condition held."""
        address = (change.partition, change.key)
        if isinstance(change, Delete):
            deleted = database.execute("DELETE FROM rows WHERE partition = ? AND key = ?", address).rowcount
            return bool(deleted) or not change.if_present
        fields = self._added(database, change) if isinstance(change, Add) else self._put(database, change)
        if fields is None:
            return False
        expires = None if change.ttl_s is None else self._now() + change.ttl_s
        stored = orjson.dumps(fields).decode()
        database.execute("REPLACE INTO rows VALUES (?, ?, ?, ?)", (*address, stored, expires))
        return True

    def _put(self, database: sqlite3.Connection, put: Put) -> Fields | None:
        if put.if_absent or put.if_equal:
            current = self._fields(database, put.partition, put.key)
            differs = any((current or {}).get(name) != value for name, value in put.if_equal.items())
            if differs or (put.if_absent and current is not None):
                return None
        return dict(put.fields)

    def _added(self, database: sqlite3.Connection, add: Add) -> Fields | None:
        fields = dict(self._fields(database, add.partition, add.key) or {})
        for name, amount in add.amounts.items():
            fields[name] = int(fields.get(name, 0)) + amount
        over_ceiling = add.ceiling and int(fields[add.ceiling[0]]) > add.ceiling[1]
        return None if over_ceiling else fields

    def _fields(self, database: sqlite3.Connection, partition: str, key: str) -> Fields | None:
        sql = f"SELECT fields FROM rows WHERE partition = ? AND key = ? AND {_UNEXPIRED}"
        found = database.execute(sql, (partition, key, self._now())).fetchone()
        return orjson.loads(found[0]) if found else None

    def _now(self) -> float:
        return self._clock.now().timestamp()

    def _delete_expired(self, database: sqlite3.Connection) -> None:
        """Delete the expired rows, and the cached files that only they pointed to."""
        now = self._now()
        expired = database.execute(f"{_BLOB_KEYS} AND expires <= ?", (now,)).fetchall()
        database.execute("DELETE FROM rows WHERE expires <= ?", (now,))
        self._swept_at = now
        # Rows with the same content share one file.
        for (key,) in set(expired) - set(database.execute(_BLOB_KEYS) if expired else ()):
            FileBlobs(self._path.parent).delete(key)


class _Connection:
    """One connection to the database, opened on first use and lent to one thread at a time."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.Lock()
        self._database: sqlite3.Connection | None = None

    @contextmanager
    def borrowed(self) -> Iterator[sqlite3.Connection]:
        # Without a limit, each waiting thread would wait out a locked database in turn.
        if not self._lock.acquire(timeout=2 * _LOCK_WAIT_S):
            raise StoreError(f"cannot use {self._path}: database is locked")
        try:
            self._database = self._database or self._connect()
            yield self._database
        except (sqlite3.Error, OSError, orjson.JSONDecodeError) as error:
            raise StoreError(f"cannot use {self._path}: {error}") from error
        finally:
            self._lock.release()

    def _connect(self) -> sqlite3.Connection:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        database = sqlite3.connect(self._path, _LOCK_WAIT_S, isolation_level=None, check_same_thread=False)
        give_up = time.monotonic() + _LOCK_WAIT_S
        while True:
            # Switching to WAL ignores the busy timeout when two processes create the file together.
            try:
                database.execute("PRAGMA journal_mode = WAL")
                break
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > give_up:
                    raise
                time.sleep(0.02)
        database.execute("PRAGMA synchronous = NORMAL")
        database.executescript(_SCHEMA)
        return database
