"""Lays JSON objects out as a table, so that a log means the same in JSON as in a spreadsheet."""

import json
from collections.abc import Iterator
from typing import Any

from foresay.datasets.cases import one_row
from foresay.datasets.cells import result_word
from foresay.datasets.files import check_rows
from foresay.datasets.options import ReadOptions
from foresay.datasets.sheets import MAX_COLUMNS, Sheet
from foresay.datasets.syntax import records
from foresay.domain.errors import InputError
from foresay.domain.names import field_named, match_fields, match_keys, name_key
from foresay.domain.question import Result
from foresay.domain.text import well_formed

_Row = tuple[str, dict[str, Any]]
_BELIEFS = ("probabilities", "quantiles")
_REMARKS = ("confidence", "certainty", "uncertainty", "rationale", "reasoning", "explanation", "comment")
"""What people keep beside the probabilities of outcomes."""
_STATISTICS = ("mean", "median", "std", "sd", "stdev", "variance")
_OF_A_FORECAST = ("probability", "outcome", "forecaster", "as_of_date")


def log_sheet(values: list[tuple[int, Any]], options: ReadOptions) -> Sheet | None:
    """Return a file's JSON values as a sheet, or None if they hold no results."""
    rows = [each for place, row in forecast_rows(values, options) for each in _by_outcome(place, row)]
    check_rows(len(rows))
    # A key that only holds null must not be taken for the probability, in place of one that holds it.
    filled = {key: None for _, row in rows for key, value in row.items() if value is not None}
    keys = list(filled | {key: None for _, row in rows for key in row if field_named(key) != "probability"})
    keys = keys[:MAX_COLUMNS]
    if not match_fields(keys, ("resolved_outcome", "outcome"), options.columns):
        return None

    def grid(whole: bool) -> Iterator[list[str]]:
        yield list(map(well_formed, keys))
        for _, row in rows if whole else ():
            yield [well_formed(_cell(row.get(key))) for key in keys]

    return Sheet("", grid, places=["its keys", *(place for place, _ in rows)])


def outcome_sheet(values: list[tuple[int, Any]], options: ReadOptions) -> Sheet | None:
    """Return a file's JSON values as a sheet if each gives the probability of an outcome that it names."""
    first = next(forecast_rows(values, options), ("", {}))[1]
    if first.keys() & {"p_yes", *_BELIEFS}:
        return None
    named = match_keys(first, ("probability", "outcome"), options.columns)
    return log_sheet(values, options) if len(named) == 2 else None


def forecast_rows(values: list[tuple[int, Any]], options: ReadOptions) -> Iterator[_Row]:
    """Yield a file's forecasts as flat objects, from a list under any key or under each question."""
    whole = values[0][1] if values else None
    lists = (key for key in whole if _is_table(key, whole[key])) if isinstance(whole, dict) else iter(())
    for place, row in records(values, next(lists, "predictions")):
        found: list[_Row] = []
        with one_row(place, options):
            if not isinstance(row, dict):
                raise InputError("expected a forecast as a JSON object")
            found = _forecasts_in(place, _flat(row, options), options)
        yield from found


def _is_table(key: str, value: object) -> bool:
    is_list = isinstance(value, list) and bool(value) and all(isinstance(each, dict) for each in value)
    return is_list and key not in (*_BELIEFS, "sources")


def _forecasts_in(place: str, row: dict[str, Any], options: ReadOptions) -> list[_Row]:
    """Return the row or, if it is a question that has one list of responses, a row for each of them."""
    lists = [key for key, value in row.items() if _is_table(key, value)]
    if len(lists) > 1:
        lists = [key for key in lists if _holds_a_belief(_flat(row[key][0], options), options)]
    if len(lists) != 1 or _holds_a_belief(row, options):
        return [(place, row)]
    rest = {key: value for key, value in row.items() if key != lists[0]}
    return [
        (f"{place}, {well_formed(lists[0][:40])} {number}", _flat(each, options) | rest)
        for number, each in enumerate(row[lists[0]], 1)
    ]


def _holds_a_belief(row: dict[str, Any], options: ReadOptions) -> bool:
    return bool(row.keys() & {*_BELIEFS} or match_keys(row, ["probability"], options.columns))


def _flat(row: dict[str, Any], options: ReadOptions) -> dict[str, Any]:
    """Lift the keys of nested objects into the row, so that none of them is taken for an outcome.

    A key that would pass for one of the row's own, such as a market's `probability`, gets a dotted name.
    """
    flat = {key: value for key, value in row.items() if not isinstance(value, dict)}
    if len(flat) == len(row):
        return row
    keys, chosen = (
        match_keys(row, ("probability", "title", "resolved_outcome"), options.columns),
        options.columns.values(),
    )
    for key, value in [(key, value) for key, value in row.items() if key not in flat]:
        is_forecast = key in (keys.get("probability"), "probabilities", "prediction")
        result = row.get(keys.get("resolved_outcome", "outcome"))
        is_chosen_within = any(f"{key}.{name}" in chosen for name in value)
        if is_forecast and not is_chosen_within and _maps_outcomes(key, value, result):
            flat["probabilities"] = {name: p for name, p in value.items() if name_key(name) not in _REMARKS}
            flat |= {f"{key}.{name}": said for name, said in value.items() if name_key(name) in _REMARKS}
        elif "value" in value or key == "quantiles":
            # The arena wraps a result as {"value": ["Ash"]}.
            flat[key] = value.get("value", value)
        else:
            for name, item in _flat(value, options).items():
                field, dotted = "probability" if name in _BELIEFS else field_named(name), f"{key}.{name}"
                belongs = (
                    field in _OF_A_FORECAST
                    if is_forecast
                    else key == keys.get("title") and field not in _OF_A_FORECAST
                )
                is_free = name not in flat and dotted not in chosen
                flat[name if is_free and (belongs or not field or name in chosen) else dotted] = item
    return flat


def _maps_outcomes(key: str, given: dict[str, Any], result: object) -> bool:
    """Say whether an object's keys are outcomes. If the result is Yes or No, one of them must be."""
    named = (
        name
        for name in given
        if name in ("value", *_BELIEFS, *_STATISTICS) or (name[1:] and field_named(name) == "probability")
    )
    is_yes_or_no = result_word(str(result)) in (Result.YES, Result.NO) and str(result) not in given
    return (key == "probabilities" or not any(named)) and (not is_yes_or_no or any(map(result_word, given)))


def _by_outcome(place: str, row: dict[str, Any]) -> list[_Row]:
    """Turn an object that holds a probability for each outcome, or quantiles, into a row for each."""
    given, quantiles = row.get("probabilities"), row.get("quantiles")
    if not (given or quantiles):
        return [(place, row)]
    rest = {name: row[name] for name in row if name not in _BELIEFS and field_named(name) != "probability"}
    if isinstance(given, dict):
        parts = [{"outcome": label, "probability": p} for label, p in given.items()]
    elif _is_table("", given):
        parts = [named_pair(pair) for pair in given or ()]
    elif isinstance(quantiles, dict):
        parts = [{"quantile": level, "value": value} for level, value in quantiles.items()]
    else:
        return [(place, rest | {"probability": given})]
    # Beside a whole forecast, `outcome` can only be what happened.
    rest = {"result" if name == "outcome" else name: value for name, value in rest.items()}
    return [(place, rest | part) for part in parts]


def named_pair(pair: dict[str, Any]) -> dict[str, Any]:
    """Return an outcome and its probability under those names, whichever of their names it has."""
    return {field: pair[key] for field, key in match_keys(pair, ("outcome", "probability"), {}).items()}


def _cell(value: object) -> str:
    if isinstance(value, list):
        are_names = value and all(isinstance(item, str) for item in value)
        return json.dumps(value) if are_names else "|".join(map(_cell, value))
    return "" if value is None else str(value)
