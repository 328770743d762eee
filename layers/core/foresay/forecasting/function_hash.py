"""Identifies a forecaster that was given as a Python function, so that a resume notices an edit to it."""

import dis
import functools
from collections.abc import Iterator
from types import CodeType, FunctionType
from typing import Any

from foresay.domain.records import digest


def function_hash(function: Any) -> str:
    """Return a digest of a function's code, and of the plain values and helpers that it uses."""
    if isinstance(function, functools.partial):
        return digest(function_hash(function.func), _plain((*function.args, *function.keywords.items())))
    if not hasattr(function, "__code__"):
        function = type(function).__call__
    return digest(*_descriptions(function, seen=set()))


def _descriptions(function: Any, seen: set[Any]) -> Iterator[str]:
    """Describe a function, and then each function of the same module or notebook that it names."""
    code = getattr(function, "__code__", None)
    if code is None or code in seen:
        return
    seen.add(code)
    namespace = function.__globals__
    names = sorted(_names(code, "LOAD_GLOBAL") - _names(code, "STORE_GLOBAL"))
    used = [cell.cell_contents for cell in function.__closure__ or ()]
    used += [namespace[name] for name in names if name in namespace]
    yield _plain((code, *used, function.__defaults__))
    for value in used:
        if isinstance(value, FunctionType) and value.__globals__ is namespace:
            yield from _descriptions(value, seen)


def _names(code: CodeType, operation: str) -> set[str]:
    """Return the names to which some code, or any that is nested in it, applies an operation."""
    names = {each.argval for each in dis.get_instructions(code) if each.opname == operation}
    return names.union(*(_names(inner, operation) for inner in code.co_consts if isinstance(inner, CodeType)))


def _plain(value: object) -> str:
    """Describe a value in a way that is the same in every process. Mutable ones count by type alone."""
    if isinstance(value, CodeType):
        return _plain((value.co_code, value.co_names, value.co_consts))
    if isinstance(value, tuple):
        return f"({','.join(map(_plain, value))})"
    return repr(value) if isinstance(value, str | bytes | int | float | None) else type(value).__name__
