"""Errors and warnings. Each has a stable `code` and fields, so that no program need read its wording.

Their text is a `Phrase`, which knows the options that it names, so that the console can name its own fields.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

from foresay.domain.text import clip, well_formed

_MOST_CHARS_UNDER_A_PLACE = 1000

WarningCodes = tuple[dict[str, Any], ...]
"""For each of a record's warnings, its `code` and its fields."""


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

    def __new__(cls, *pieces: str | Option) -> Self:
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


class Notice(Phrase):
    """A warning. It is its own text, and has a code and the figures that the text states."""

    code: str
    fields: dict[str, Any]

    def about(self, subject: str) -> "Notice":
        """Return the warning with what it concerns, such as a file, in front."""
        return notice(self.code, f"{subject}: " + self, **self.fields | {"about": subject})

    @classmethod
    def __get_pydantic_core_schema__(cls, source: type, handler: Callable[[type], object]) -> object:
        # It is stored as text. `keep_codes` gives it its code back.
        return handler(str)


def notice(code: str, text: str, /, **fields: Any) -> Notice:
    """Build a warning."""
    made = Notice(text)
    made.code, made.fields = code, fields
    return made


def counted_warnings(wordings: Mapping[str, str], counts: Mapping[str, int]) -> list[Notice]:
    """Build a warning for each code that was counted. Its wording has a place for the count."""
    found = {code: counts[code] for code in wordings if counts.get(code)}
    return [notice(str(code), wordings[code].format(count), count=count) for code, count in found.items()]


def warnings_as_json(warnings: Iterable[Notice]) -> dict[str, Any]:
    """Return distinct warnings as a result gives them: their texts, and in the same order their codes."""
    distinct = list(dict.fromkeys(warnings))
    return {"warnings": distinct, "warning_codes": list(_codes(distinct))}


def keep_codes(record: Any) -> None:
    """Keep a record's `warnings` and `warning_codes` in step, whenever it is built or read.

    The codes are stored beside the texts, so that `warnings` stays a list of text in every file and result.
    """
    texts, stored = record.warnings, record.warning_codes
    if not (texts or stored):
        return
    if len(stored) != len(texts):
        stored = [{}] * len(texts)
    warnings = tuple(
        text if isinstance(text, Notice) else _restored(text, fields)
        for text, fields in zip(texts, stored, strict=True)
    )
    object.__setattr__(record, "warnings", warnings)
    object.__setattr__(record, "warning_codes", _codes(warnings))


def _codes(warnings: Iterable[Notice]) -> WarningCodes:
    return tuple({"code": each.code, **each.fields} for each in warnings)


def _restored(text: str, stored: dict[str, Any]) -> Notice:
    fields = dict(stored)
    # The first release stored no codes.
    return notice(fields.pop("code", "unrecorded"), text, **fields)


class ForesayError(Exception):
    """The base class of every error that Foresay raises on purpose."""

    code = "failed"
    may_be_billed = False
    """True if it ended a call that the provider may charge for all the same."""
    setting = ""
    """The variable or flag that a user changes to mend it, if one is known."""


class InputError(ForesayError):
    """The user's input is wrong, and nothing was spent. It reads "PLACE: PROBLEM; ADVICE"."""

    code = "bad_input"

    def __init__(self, problem: str, *, field: str | None = None, advice: str = "") -> None:
        super().__init__(problem)
        self.problem = problem
        self.field = field
        self.advice = advice
        self.has_its_row = False
        """True once `places` names the row at fault, so that no other row is named for it."""
        self.places: list[str] = []
        """Where it was met, such as a file and then a row."""

    def __str__(self) -> str:
        said = self._said + "; " + self.advice if self.advice else self._said
        if self.places:
            said = well_formed(clip(said, _MOST_CHARS_UNDER_A_PLACE))
        return Phrase(*(f"{place}: " for place in self.places), said)

    def at(self, place: str) -> Self:
        """Add the place in which it was met, outside those that it has, and return it."""
        if self.places[:1] != [well_formed(place)]:
            self.places.insert(0, well_formed(place))
        return self

    @property
    def _said(self) -> str:
        return self.problem


class FieldError(InputError):
    """The value of one option, column or key is wrong. Its name leads the message."""

    field: str

    def __init__(self, field: str, problem: str, *, advice: str = "") -> None:
        super().__init__(problem, field=field, advice=advice)
        self.args = field, problem

    @property
    def _said(self) -> str:
        return Phrase(Option(self.field.partition(".")[0], self.field), ": ", self.problem)


class StoreError(ForesayError):
    """A stored file or record could not be read or written."""

    code = "store_failed"


class ServiceError(ForesayError):
    """A call to an outside service failed.

    `transient` says that a retry may succeed, and `may_be_billed` that the provider may charge for it anyway.
    """

    code = "service_failed"

    def __init__(
        self,
        message: str,
        *,
        status: int | None = None,
        transient: bool = False,
        retry_after: float | None = None,
        may_be_billed: bool = False,
    ) -> None:
        super().__init__(message)
        self.status = status
        self.transient = transient
        self.retry_after = retry_after
        self.may_be_billed = may_be_billed


class NotFound(ServiceError):
    """A service works, but does not have what was asked for."""

    code = "not_found"


class OutOfTime(ServiceError):
    """The deadline passed before a call could finish."""

    code = "out_of_time"


class FatalError(ForesayError):
    """A failure that every later forecast would meet too, so a run stops instead of falling back."""

    def __init__(self, message: str, *, setting: str = "") -> None:
        super().__init__(message)
        self.setting = setting


class CapSpent(FatalError):
    """A spending cap has been reached."""

    code = "cap_spent"


class KeyRejected(FatalError):
    """An API key is missing or wrong, or its account has no credit."""

    code = "key_rejected"


class LedgerDown(FatalError):
    """The spending ledger cannot be reached, so no paid call may be made."""

    code = "ledger_unreachable"


class ServiceDown(FatalError):
    """A service has failed so many calls in a row that no more are sent to it for now."""

    code = "service_down"


class Stopped(FatalError):
    """The run that this forecast belongs to was asked to stop."""

    code = "stopped"

    def __init__(self, message: str = "it was stopped", *, may_be_billed: bool = False) -> None:
        super().__init__(message)
        self.may_be_billed = may_be_billed


class LongWait(FatalError):
    """A rate limit would make the caller wait `seconds`, which is longer than it is allowed to."""

    code = "long_wait"

    def __init__(self, message: str, seconds: float) -> None:
        super().__init__(message)
        self.seconds = seconds
