"""Lays JSON objects out as a table, so that a log means the same in JSON as in a spreadsheet."""

import json
from collections.abc import Iterator
from typing import Any

from foresay.datasets.files import check_rows
from foresay.datasets.options import ReadOptions
from foresay.datasets.syntax import records
from foresay.datasets.workbook import Sheet
from foresay.domain.errors import InputError
from foresay.domain.fields import match_fields, match_keys
from foresay.domain.text import well_formed

_Row = tuple[str, dict[str, Any]]


def log_sheet(values: list[tuple[int, Any]], options: ReadOptions) -> Sheet | None:
    """Return a file's JSON values as a sheet, or None if they hold no probabilities with results."""
    rows = [each for place, row in _rows(values) for each in _by_outcome(place, row, options)]
    check_rows(len(rows))
    keys = _keys(rows)
    found = match_fields(keys, ("probability", "resolved_outcome", "outcome"), options.columns)
    return _sheet(keys, rows) if "probability" in found and len(found) > 1 else None


def outcome_sheet(values: list[tuple[int, Any]], options: ReadOptions) -> Sheet | None:
    """Return a file's JSON values as a sheet if each gives the probability of an outcome that it names."""
    first = next(_rows(values), ("", {}))[1]
    if first.keys() & {"p_yes", "probabilities"}:
        return None
    named = match_keys(first, ("probability", "outcome"), options.columns)
    return log_sheet(values, options) if len(named) == 2 else None


def _rows(values: list[tuple[int, Any]]) -> Iterator[_Row]:
    """Yield the file's objects, which may be in a list under any key."""
    whole = values[0][1]
    lists = (key for key in whole if _is_table(whole[key])) if isinstance(whole, dict) else ()
    for place, row in records(values, next((key for key in lists if key != "probabilities"), "")):
        if not isinstance(row, dict):
            raise InputError(f"{place}: expected a forecast as a JSON object")
        yield place, row


def _is_table(value: object) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)


def _by_outcome(place: str, row: dict[str, Any], options: ReadOptions) -> list[_Row]:
    """Turn an object that holds a probability for each outcome into a row for each."""
    key = match_keys(row, ["probability"], options.columns).get("probability", "probability")
    given = row.get("probabilities") or row.get(key)
    if isinstance(given, list) and all(isinstance(pair, dict) for pair in given):
        pairs = [(pair.get("market"), pair.get("probability")) for pair in given]
    else:
        pairs = list(given.items()) if isinstance(given, dict) else []
    if not pairs:
        return [(place, row | {key: given} if given else row)]
    # Beside a probability for every outcome, `outcome` can only be the one that happened.
    rest = {"result" if name == "outcome" else name: row[name] for name in row if name != "probabilities"}
    return [(place, rest | {"outcome": label, key: probability}) for label, probability in pairs]


def _keys(rows: list[_Row]) -> list[str]:
    return list({key: None for _, row in rows for key in row})


def _sheet(keys: list[str], rows: list[_Row]) -> Sheet:
    def grid(whole: bool) -> Iterator[list[str]]:
        yield list(map(well_formed, keys))
        for _, row in rows if whole else ():
            yield [well_formed(_cell(row.get(key))) for key in keys]

    return Sheet("", grid, places=["its keys", *(place for place, _ in rows)])


def _cell(value: object) -> str:
    if isinstance(value, dict):
        # The arena wraps a result as {"value": ["Ash"]}.
        return _cell(value["value"]) if "value" in value else json.dumps(value)
    if isinstance(value, list):
        are_names = value and all(isinstance(item, str) for item in value)
        return json.dumps(value) if are_names else "|".join(map(_cell, value))
    return "" if value is None else str(value)
