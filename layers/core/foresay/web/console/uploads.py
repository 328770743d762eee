"""Keeps an uploaded file while its owner checks how it is understood."""

import base64
import secrets
from dataclasses import dataclass

from foresay.storage.protocols import Put, Store, from_row, is_name, to_fields

KEPT_FOR_S = 24 * 3600


@dataclass(frozen=True, slots=True)
class _Upload:
    filename: str
    base64: str


def keep_upload(store: Store, filename: str, data: bytes) -> str:
    """Keep a file for a day, and return the id that finds it."""
    upload_id = secrets.token_hex(12)
    fields = to_fields(store, _Upload(filename, base64.b64encode(data).decode()), "cache/expiring/uploads")
    store.table.write(Put(f"upload#{upload_id}", "file", fields, KEPT_FOR_S))
    return upload_id


def find_upload(store: Store, upload_id: str) -> tuple[str, bytes] | None:
    """Return a kept file's name and bytes, or None if there is none or it has expired."""
    row = store.table.get(f"upload#{upload_id}", "file") if is_name(upload_id) else None
    if not row:
        return None
    upload = from_row(store, _Upload, row)
    return upload.filename, base64.b64decode(upload.base64)
