"""Stores any dataclass as one JSON object that starts with its format version.

A new field needs a default, so that older records still open. Any other change must increase `FORMAT` and add
a migration to `decode`.
"""

import gc
import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

import orjson
from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_json, to_jsonable_python

from foresay.domain.errors import StoreError

FORMAT = 1
_HEAD = b'{"format":%d,' % FORMAT

T = TypeVar("T")


def encode(record: object) -> bytes:
    """Serialise a record as JSON, with the format version as its first key."""
    try:
        # Three times as fast as pydantic on dataclasses, with the same result.
        body = orjson.dumps(record, _as_pydantic_writes_it, orjson.OPT_UTC_Z | orjson.OPT_NON_STR_KEYS)
    except orjson.JSONEncodeError:
        body = to_json(record)  # A model's reply may hold a whole number beyond 64 bits.
    return _HEAD + memoryview(body)[1:]


def _as_pydantic_writes_it(value: object) -> orjson.Fragment:
    return orjson.Fragment(to_json(value))


def decode(kind: type[T], stored: bytes | str) -> T:
    """Load a stored record as `kind`, raising `StoreError` if it is damaged or from a newer release."""
    stored = stored.encode() if isinstance(stored, str) else stored
    try:
        found = FORMAT if stored.startswith(_HEAD) else json.loads(stored)["format"]
        if found != FORMAT:
            raise StoreError(f"a stored {kind.__name__} has format {found}; upgrade Foresay to open it")
        record: T = _adapter(kind).validate_json(stored)  # type: ignore[arg-type]
    except (ValidationError, ValueError, KeyError, TypeError) as error:
        raise StoreError(f"a stored {kind.__name__} is damaged: {str(error)[:200]}") from error
    return record


def to_jsonable(value: object) -> Any:
    """Convert any record to the dicts, lists and scalars of JSON."""
    return to_jsonable_python(value)


def digest(*parts: object) -> str:
    """Return a stable hash of the values, as 32 hexadecimal digits."""
    return hashlib.sha256(to_json(parts)).hexdigest()[:32]


@cache
def _adapter(kind: type[Any]) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


@contextmanager
def without_cycle_collection() -> Iterator[None]:
    """Pause the collector, which would spend half of the time walking the same live objects."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()
