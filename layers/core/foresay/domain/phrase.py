"""Text for a user that names options. The command line shows their flags, and the console their fields."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Option:
    """An option that a message names, by its key in JSON and Python, such as `as_of`."""

    name: str
    written: str
    """As the command line words it, such as "--as-of"."""
    column: str = ""
    """For `--column`, the field that it is to be given for."""


class Phrase(str):
    """Text as the command line words it, which still knows where it names an option.

    Adding text to it keeps that, and putting it in an f-string or in the store does not.
    """

    parts: tuple[str | Option, ...]

    def __new__(cls, *pieces: str | Option) -> "Phrase":
        parts = [part for each in pieces for part in (each.parts if isinstance(each, Phrase) else [each])]
        phrase = super().__new__(cls, "".join(p.written if isinstance(p, Option) else p for p in parts))
        phrase.parts = tuple(parts)
        return phrase

    def __str__(self) -> str:
        return self

    def __add__(self, other: str) -> "Phrase":
        return Phrase(self, other)

    def __radd__(self, other: str) -> "Phrase":
        return Phrase(other, self)

    def naming(self, name_of: Callable[[Option], str]) -> str:
        """Return the text with each option under another name."""
        return "".join(name_of(part) if isinstance(part, Option) else part for part in self.parts)


def flag(name: str, written: str = "") -> Phrase:
    """Name an option in a message: `"so give " + flag("as_of")` reads "so give --as-of"."""
    return Phrase(Option(name, written or f"--{name.replace('_', '-')}"))


def column_flag(ours: str, theirs: str = "NAME") -> Phrase:
    """Name the option that says which column holds a field, as in "--column title=NAME"."""
    return Phrase(Option("column", f"--column {ours}={theirs}", ours))
