"""The choices that a user can make about how files are read."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from foresay.domain.errors import InputError
from foresay.domain.fields import ALIASES, field_named


class NeedsOptionError(InputError):
    """A file cannot be read until the user settles something about it.

    `option` names the field of `ReadOptions` that settles it, and `advice` words that for the command line.
    """

    def __init__(self, problem: str, *, option: str, advice: str, field: str | None = None) -> None:
        super().__init__(f"{problem}; {advice}", field=field)
        self.option = option
        self.problem = problem


@dataclass(frozen=True, slots=True)
class ReadOptions:
    """Says how to read a user's files. By default everything is detected."""

    encoding: str | None = None
    """The encoding of text files, such as "cp1250"."""
    warn: Callable[[str], None] | None = None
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
    """The rows of the file that is being read, each with its error if it has one. `bad_rows` keeps it."""

    def __post_init__(self) -> None:
        try:
            "a".encode(self.encoding or "utf-8")
        except (LookupError, ValueError):
            message = f"encoding: {self.encoding!r} is not a text encoding such as utf-8 or cp1250"
            raise InputError(message, field="encoding") from None
        chosen: dict[str, str] = {}
        for typed, theirs in self.columns.items():
            ours = field_named(typed)
            if not ours:
                raise InputError(
                    f"column: {typed[:80]!r} is not one of {', '.join(ALIASES)}", field="columns"
                )
            if chosen.setdefault(ours, theirs) != theirs:
                raise InputError(f"column: {ours} is given twice", field="columns")
        object.__setattr__(self, "columns", chosen)


DEFAULT_OPTIONS = ReadOptions()
