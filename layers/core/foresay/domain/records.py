"""The stored form of any dataclass: one JSON object that starts with its format version.

A new field needs a default, so that older records still open. Any other change raises `FORMAT`
and needs a migration in `decode`.
"""

import hashlib
import json
from functools import cache
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_json, to_jsonable_python

from foresay.domain.errors import StoreError

FORMAT = 1
_HEAD = b'{"format":%d,' % FORMAT

T = TypeVar("T")


def encode(record: object) -> bytes:
    return _HEAD + to_json(record)[1:]


def decode(kind: type[T], stored: bytes | str) -> T:
    stored = stored.encode() if isinstance(stored, str) else stored
    try:
        if not stored.startswith(_HEAD) and (found := json.loads(stored)["format"]) != FORMAT:
            raise StoreError(f"a stored {kind.__name__} has format {found}; upgrade Foresay to open it")
        record: T = _adapter(kind).validate_json(stored)  # type: ignore[arg-type]
    except (ValidationError, ValueError, KeyError, TypeError) as error:
        raise StoreError(f"a stored {kind.__name__} is damaged: {str(error)[:200]}") from error
    return record


def to_jsonable(value: object) -> Any:
    """Any record as the dicts, lists and scalars of JSON."""
    return to_jsonable_python(value)


def digest(*parts: object) -> str:
    return hashlib.sha256(to_json(parts)).hexdigest()[:32]


@cache
def _adapter(kind: type[Any]) -> TypeAdapter[Any]:
    return TypeAdapter(kind)
