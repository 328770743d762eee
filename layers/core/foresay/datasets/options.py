"""The choices that a user can make about how files are read."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from foresay.domain.errors import InputError


@dataclass(frozen=True, slots=True)
class ReadOptions:
    """Says how to read a user's files. By default everything is detected."""

    encoding: str | None = None
    """The encoding of text files, such as "cp1250"."""
    warn: Callable[[str], None] | None = None
    """Receives each warning about how a file was read. Without it, a dataset keeps them in `warnings`."""
    columns: Mapping[str, str] = field(default_factory=dict)
    """Maps our name for a column or JSON key to the file's own: `{"title": "Frage"}`."""
    day_first: bool | None = None
    """Whether 03/04/2026 is in April (True) or in March (False). With None, the rest of its column decides."""

    def __post_init__(self) -> None:
        try:
            "a".encode(self.encoding or "utf-8")
        except (LookupError, ValueError):
            message = f"encoding: {self.encoding!r} is not a text encoding such as utf-8 or cp1250"
            raise InputError(message, field="encoding") from None


DEFAULT_OPTIONS = ReadOptions()
