"""Search providers that installed packages register under the entry point `foresay.search`.

Such a provider is one function. It takes the query, and any of `count`, `start`, `end` and `timeout` that it
names. It returns its results as dicts or objects, each with a `url`:

    def search(query, count, end):
        return [{"url": "https://example.com/a", "title": "A", "text": "…", "date": "2026-03-02"}]

    search.usd = 0.002        # the price of one search; the default is free
    search.per_second = 5     # the default is no limit
"""

import inspect
import math
import re
import traceback
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import date
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from foresay.domain.errors import FieldError, InputError, ServiceError
from foresay.domain.records import digest
from foresay.domain.text import clip, well_formed
from foresay.runtime.deadline import Deadline
from foresay.services.search.provider import Hit, SearchRequest, to_hits

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

ENTRY_POINT_GROUP = "foresay.search"
_OPTIONAL_ARGUMENTS = ("count", "start", "end", "timeout")
# The names that a result may give to its URL, title, text and date.
_FIELDS = (
    ("url", "link"),
    ("title",),
    ("text", "snippet", "content", "description"),
    ("date", "published", "published_at", "published_date"),
)
_URL_QUERY = re.compile(r"\?\S+")


def registered_providers() -> dict[str, "EntryPoint"]:
    """Return the search providers that installed packages register, by name."""
    from importlib.metadata import entry_points

    return {entry.name: entry for entry in entry_points(group=ENTRY_POINT_GROUP)}


@dataclass(frozen=True)
class InstalledSearch:
    """A user's search function, called as a `SearchClient`."""

    name: str
    function: Callable[..., Any]
    arguments: tuple[str, ...]
    """The optional arguments that it takes."""
    version: str
    """A digest of its code, so that results stored before an edit are not served after it."""

    @classmethod
    def load(cls, entry: "EntryPoint") -> "InstalledSearch":
        """Import a registered function. Whatever goes wrong is an `InputError`."""
        try:
            loaded = entry.load()
            function = loaded.search if inspect.ismodule(loaded) else loaded
        except (Exception, SystemExit) as error:  # noqa: BLE001 - importing runs the user's code
            raise _refused(entry.name, f"cannot be imported: {_described(error)}") from None
        if inspect.iscoroutinefunction(function):
            raise _refused(entry.name, "is async; write a plain function")
        file = Path(getattr(inspect.getmodule(function), "__file__", None) or "")
        code = file.read_bytes().hex() if file.is_file() else ""
        version = digest(entry.value, entry.dist and entry.dist.version, code)
        return cls(entry.name, function, _arguments_taken(function, entry.name), version)

    def setting(self, name: str) -> float:
        """Return a number that is set on the function, such as `usd`, or 0 if it is not set."""
        value = getattr(self.function, name, None) or 0
        if not isinstance(value, int | float) or not 0 <= value < math.inf:
            raise _refused(self.name, f"has {name} = {value!r:.40}; it must be a number, 0 or more")
        return value

    def search(self, search: SearchRequest, deadline: Deadline) -> list[Hit]:
        window = search.window
        values = (search.count, window and window.start, window and window.end, deadline.remaining)
        offered = dict(zip(_OPTIONAL_ARGUMENTS, values, strict=True))
        arguments = {name: offered[name] for name in self.arguments}
        return deadline.run(lambda: self._call(search, arguments), self.name)

    def _call(self, search: SearchRequest, arguments: dict[str, Any]) -> list[Hit]:
        try:
            returned = self.function(search.query, **arguments)
            is_list = isinstance(returned, Iterable) and not isinstance(returned, str | bytes | Mapping)
            results = list(islice(returned, search.count)) if is_list else []
            hits = to_hits(map(_fields_of, results))
        except ServiceError:
            raise
        except (Exception, SystemExit) as error:  # noqa: BLE001 - it is the user's code
            raise ServiceError(f"{self.name} raised {_described(error)}", may_be_billed=True) from None
        if not is_list or (results and not hits):
            shown = clip(well_formed(repr(results or returned)), 100)
            message = f"{self.name} returned {shown}, not a list of results that each have a web `url`"
            raise ServiceError(message, may_be_billed=True)
        return hits


def _arguments_taken(function: Any, name: str) -> tuple[str, ...]:
    try:
        signature = inspect.signature(function)
        takes_any = any(each.kind is each.VAR_KEYWORD for each in signature.parameters.values())
        taken = tuple(each for each in _OPTIONAL_ARGUMENTS if takes_any or each in signature.parameters)
        signature.bind("query", **dict.fromkeys(taken))
    except (TypeError, ValueError):
        wanted = f"must be a function of the query, and of any of {', '.join(_OPTIONAL_ARGUMENTS)}"
        raise _refused(name, wanted) from None
    return taken


def _fields_of(result: Any) -> tuple[Any, Any, Any, Any]:
    """Return the URL, title, text and date of a result, which is a dict, an object or a bare URL."""
    if isinstance(result, str):
        return result, None, None, None

    def first(names: tuple[str, ...]) -> Any:
        values = (result.get(n) if isinstance(result, Mapping) else getattr(result, n, None) for n in names)
        return next(filter(None, values), None)

    url, title, text, dated = map(first, _FIELDS)
    return str(url), title, text, dated.isoformat() if isinstance(dated, date) else dated


def _described(error: BaseException) -> str:
    """Return an error's type and message, and the first line of the user's code that it passed through."""
    frames = traceback.extract_tb(error.__traceback__)
    own = [each for each in frames if each.filename != __file__ and "importlib" not in each.filename]
    where = f" ({Path(own[0].filename).name}, line {own[0].lineno})" if own else ""
    # HTTP libraries quote the URL, and its query may hold a key that we do not know to redact.
    message = _URL_QUERY.sub("?…", clip(well_formed(str(error)), 300))
    return f"{type(error).__name__}: {message}{where}"


def _refused(name: str, problem: str) -> InputError:
    return FieldError("search", f"the provider {name} {problem}")
