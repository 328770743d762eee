"""The choices that a user can make about how files are read."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from foresay.domain.errors import FieldError, InputError, Notice, flag
from foresay.domain.names import ALIASES, field_named


class NeedsOptionError(InputError):
    """No row of a file can be read until the user settles something about it, as the advice says."""


@dataclass(frozen=True, slots=True)
class ReadOptions:
    """Says how to read a user's files. By default everything is detected."""

    encoding: str | None = None
    """The encoding of text files, such as "cp1250"."""
    warn: Callable[[Notice], None] | None = None
    """Receives each warning about how a file was read. Without it, a dataset keeps them in `warnings`."""
    columns: Mapping[str, str] = field(default_factory=dict)
    """Maps our name for a column or key to the file's own: `{"title": "Frage"}`. "" leaves it unread."""
    day_first: bool | None = None
    """Whether 03/04/2026 is in April (True) or in March (False). With None, its column decides."""
    on_columns: Callable[[Mapping[str, str | None]], None] | None = None
    """Receives a file's columns or keys, each with the field that it became, or None if it was not read."""
    skip_bad_rows: bool = False
    """Whether to go on without the rows that cannot be read."""
    on_skipped: Callable[[int], None] | None = None
    """Receives the number of rows that were skipped in a file."""
    rows: dict[str, InputError | None] | None = None
    """The rows of the file that is being read, each with its error if it has one. `one_file` keeps it."""

    def __post_init__(self) -> None:
        try:
            "a".encode(self.encoding or "utf-8")
        except (LookupError, ValueError):
            raise FieldError(
                "encoding", f"{self.encoding!r} is not a text encoding such as utf-8 or cp1250"
            ) from None
        chosen: dict[str, str] = {}
        for typed, theirs in self.columns.items():
            ours = field_named(typed)
            if not ours:
                raise column_error(f"{typed[:80]!r} is not one of {', '.join(ALIASES)}")
            if chosen.setdefault(ours, theirs) != theirs:
                raise column_error(f"{ours} is given twice")
        object.__setattr__(self, "columns", chosen)


def column_error(problem: str) -> InputError:
    """Build the error for a bad choice of columns, which the command line gives one at a time."""
    return InputError(flag("column", "column") + f": {problem}", field="columns")


DEFAULT_OPTIONS = ReadOptions()
