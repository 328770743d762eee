"""Lets Python give a list of dicts or a DataFrame wherever a file is taken.

The rows are saved in the store under a hash of their content. So the readers of files read them, and a run
that was made from them can be resumed, exported or sent to a stack like any other.
"""

import csv
import hashlib
import io
import json
from collections.abc import Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import Any, Protocol

from foresay.domain.errors import InputError
from foresay.settings import read_settings
from foresay.storage.local import write_atomically


class Frame(Protocol):
    """A DataFrame of pandas or Polars."""

    @property
    def columns(self) -> Any: ...


Rows = Sequence[Mapping[str, Any]] | Frame


def is_rows(given: object) -> bool:
    """Return whether something is a DataFrame or a list of dicts, and not a name or a list of names."""
    return hasattr(given, "columns") or (
        isinstance(given, list | tuple) and any(isinstance(row, Mapping) for row in given)
    )


def stored_rows(given: Any) -> str:
    """Save rows as a table, or as JSON lines if they hold lists or dicts, and return the file's path."""
    if hasattr(given, "columns"):
        given = (
            given.to_dicts() if hasattr(given, "to_dicts") else _with_named_index(given).to_dict("records")
        )
    for number, row in enumerate(given, 1):
        if not isinstance(row, Mapping):
            raise InputError(f"row {number}: is a {type(row).__name__}, and the other rows are dicts")
    if not given:
        raise InputError("the DataFrame has no rows")
    rows = [{str(name): _plain(value) for name, value in row.items()} for row in given]
    if any(isinstance(value, list | dict) for row in rows for value in row.values()):
        kept = ({name: value for name, value in row.items() if value is not None} for row in rows)
        suffix, text = "jsonl", "".join(f"{json.dumps(row)}\n" for row in kept)
    else:
        table = io.StringIO()
        writer = csv.DictWriter(table, list(dict.fromkeys(name for row in rows for name in row)))
        writer.writeheader()
        writer.writerows(rows)
        suffix, text = "csv", table.getvalue()
    content = text.encode(errors="replace")
    home = read_settings(Path(".env")).foresay_home.expanduser().absolute()
    path = home / "rows" / f"rows-{hashlib.sha256(content).hexdigest()[:16]}.{suffix}"
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, content)
    return str(path)


def _with_named_index(frame: Any) -> Any:
    """Make a column of an index that has a name, such as the questions' ids."""
    return frame.reset_index() if frame.index.name and frame.index.name not in frame.columns else frame


def _plain(value: Any) -> Any:
    """Return a cell as a JSON value. What stands for a blank, such as NaN or NaT, becomes None."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, Mapping):
        return {str(name): _plain(each) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    # pandas' NA is the one blank whose comparison is neither true nor false.
    if value is None or (value != value) is not False:
        return None
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, float):
        # A column of whole numbers with a blank in it is held as floats.
        return int(value) if value.is_integer() else value
    return value if isinstance(value, int | str) else str(value)
