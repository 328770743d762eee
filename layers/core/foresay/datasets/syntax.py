"""Parses JSON, JSON lines and Python literals, within limits on their size and depth."""

import ast
import json
import re
from collections import Counter
from contextlib import nullcontext
from functools import partial
from typing import Any

from foresay.datasets.cases import one_row
from foresay.datasets.files import (
    check_rows,
    located,
)
from foresay.datasets.options import DEFAULT_OPTIONS, ReadOptions
from foresay.domain.errors import InputError
from foresay.domain.names import match_fields

MAX_DEPTH = 32
MAX_JSON_ITEMS = 5_000_000
MAX_JSON_CONTAINERS = 1_000_000
MAX_CELL_CHARS = 2_000_000


def read_json(text: str, options: ReadOptions = DEFAULT_OPTIONS) -> list[tuple[int, Any]]:
    """Parse a JSON document or JSON lines into (line number, value) pairs, one for each top-level value.

    NaN, which Python and pandas write for a missing number, is read as null.
    """
    # Commas and brackets bound the number of items before any is built.
    if text.count(",") > MAX_JSON_ITEMS:
        raise InputError(f"has more than the limit of {MAX_JSON_ITEMS:,} comma-separated items")
    if text.count("[") + text.count("{") > MAX_JSON_CONTAINERS:
        raise InputError(f"has more than the limit of {MAX_JSON_CONTAINERS:,} lists and objects")
    decoder = json.JSONDecoder(object_pairs_hook=partial(_object, {}), parse_constant=lambda _: None)
    visible = re.compile(r"[^\s\ufeff]")
    values: list[tuple[int, Any]] = []
    line, start, found = 1, 0, visible.search(text)
    while found:
        line += text.count("\n", start, found.start())
        start = found.start()
        end = _end_of_json_line(text, start)
        if end and (values or end < len(text)):
            with one_row(f"line {line}", options):
                value, length = _value_at(decoder, text[start:end], 0, None)
                values.append((line, value))
                end = start + length
        else:
            with located(f"line {line}") if values else nullcontext():
                value, end = _value_at(decoder, text, start, None if values else line)
            values.append((line, value))
        check_rows(len(values))
        found = visible.search(text, end)
    return [(values[0][0], _by_row(values[0][1]))] if len(values) == 1 else values


def _by_row(value: Any) -> Any:
    """Turn a table that pandas saved by column, by index or in its `split` form into a list of rows."""
    match value:
        case {"columns": list(names), "data": list(rows)} if all(isinstance(row, list) for row in rows):
            return [dict(zip(map(str, names), row, strict=False)) for row in rows]
        case dict() if len(value) > 1 and all(isinstance(column, dict) for column in value.values()):
            index, *others = (column.keys() for column in value.values())
            if all(map(str.isdecimal, index)) and all(index == other for other in others):
                return [{name: column[at] for name, column in value.items()} for at in index]
            if all(map(str.isdecimal, value)) and match_fields(list(index), ["title"], {}):
                return list(value.values())
    return value


def _end_of_json_line(text: str, start: int) -> int:
    """Return where the line at `start` ends if it is one of JSON Lines, or 0 if its value may go on below."""
    if text[start] != "{" or text[start - 1 : start] not in ("", "\n"):
        return 0
    end = text.find("\n", start) + 1 or len(text)
    goes_on = text[start:end].rstrip().endswith(("[", ",", ":"))
    return end if not goes_on and (text.startswith("{", end) or end == len(text)) else 0


def _value_at(decoder: json.JSONDecoder, text: str, start: int, line: int | None) -> tuple[Any, int]:
    """Parse one value, and return it with where it ends. Given its `line`, an error says where it is."""
    try:
        with located(f"line {line}") if line else nullcontext():
            try:
                value, end = decoder.raw_decode(text, start)
            except RecursionError:
                raise _too_deep() from None
            _check_depth(value)
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}: " if line else ""
        raise InputError(f"{place}is not valid JSON ({error.msg.removesuffix(' at')})") from None
    except ValueError:
        raise InputError("holds a number with too many digits") from None
    return value, end


def records(values: list[tuple[int, Any]], wrapper: str) -> list[tuple[str, Any]]:
    """Return the rows of a JSON file, each with its place, such as "line 3" or "row 3".

    The rows are the file's lines, its top-level list, or the list under the key `wrapper`.
    """
    whole = values[0][1] if len(values) == 1 else None
    rows = whole.get(wrapper) if isinstance(whole, dict) else whole
    if not isinstance(rows, list):
        return [(f"line {line}", value) for line, value in values]
    check_rows(len(rows))
    return [(f"row {number}", row) for number, row in enumerate(rows, 1)]


def _object(strings: dict[str, str], pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    # Rows repeat their keys and many values. A copy of them for each row would take half of the memory.
    shared = strings.setdefault
    found = {shared(key, key): shared(value, value) if type(value) is str else value for key, value in pairs}
    if len(found) < len(pairs):
        key = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise InputError(f"the key {key[:80]!r} appears twice in one object")
    return found


def _check_depth(value: object) -> None:
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        nested = [item for item in level if isinstance(item, (dict, list))]
        if not nested:
            return
        level = [child for item in nested for child in (item.values() if isinstance(item, dict) else item)]
    raise _too_deep()


def _too_deep() -> InputError:
    return InputError(f"is nested deeper than the limit of {MAX_DEPTH} levels")


def read_literal(text: str) -> Any:
    """Parse a cell that holds JSON or a Python literal. Nothing in the cell is run."""
    try:
        try:
            value = json.loads(text)
        except ValueError:
            return _literal(ast.parse(text, mode="eval").body, 0)
    except (RecursionError, MemoryError):
        raise _too_deep() from None
    except (SyntaxError, ValueError, TypeError):
        raise InputError(f"{text[:40]!r} is neither JSON nor a Python literal") from None
    _check_depth(value)
    return value


def _literal(node: ast.expr | None, depth: int) -> Any:
    if depth > MAX_DEPTH:
        raise _too_deep()
    match node:
        case ast.Constant(value):
            return value
        case ast.List(items) | ast.Tuple(items):
            return [_literal(item, depth + 1) for item in items]
        case ast.Dict(keys, items):
            return {_literal(k, depth + 1): _literal(v, depth + 1) for k, v in zip(keys, items, strict=True)}
        case ast.UnaryOp(ast.USub(), ast.Constant(int() | float() as number)):
            return -number
        case ast.Call(ast.Name("UUID" | "Decimal"), [ast.Constant(str(written))]):
            return written
        case ast.Name("nan") | ast.Call(ast.Name("Timestamp") | ast.Attribute(ast.Name("datetime"))):
            return None
    raise ValueError
