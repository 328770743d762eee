"""Builds cases from a file's rows, collects them with their warnings and errors, and merges datasets.

A bad row is kept for the end, so that one does not hide the others.
"""

from collections import Counter
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime

from pydantic import ValidationError

from foresay.datasets.files import check_rows, located
from foresay.datasets.options import DEFAULT_OPTIONS, NeedsOptionError, ReadOptions
from foresay.domain.errors import FieldError, InputError, Notice, Phrase, column_flag, flag, notice
from foresay.domain.event import as_input_error
from foresay.domain.names import name_key
from foresay.domain.question import Case, Dataset, Question, Resolution, Result, Supplied
from foresay.domain.shape import Basis, ShapeKind, infer_shape
from foresay.domain.text import clip, normalize
from foresay.domain.times import TimeOrDay, iso

UNDATED = notice(
    "undated",
    "prices or sources have no date, so replays drop them; add snapshot_time, or a table's as_of_date",
)

# Kalshi's and Manifold's own keys. The arena's tasks and events are Kalshi's markets.
_MOVING_CLOSE = frozenset({"eventticker", "marketticker", "taskid", "yessubtitle", "outcometype"})

_Key = tuple[str, datetime | None]


MOST_LISTED = 20
SKIPPED = "bad rows, skipped"
"""The reason under which a dataset's `left_out` counts them."""


@dataclass
class _Warning:
    problem: Notice
    shown: int
    only_for_replays: bool
    examples: dict[str, int] = field(default_factory=dict)
    """How many rows or columns each example stands for."""

    @property
    def line(self) -> Notice:
        examples, count = [*self.examples], sum(self.examples.values())
        text = self.problem + ": " + abbreviate(examples, self.shown)
        scope = {"only_for_replays": True} if self.only_for_replays else {}
        return notice(self.problem.code, text, count=count, examples=examples[: self.shown], **scope)


class Collector:
    """Collects the cases and warnings of one file, refusing duplicates."""

    def __init__(self) -> None:
        self.left_out: Counter[str] = Counter()
        self._cases: dict[_Key, tuple[Case, str]] = {}
        self._warnings: dict[str, _Warning] = {}

    def add(self, case: Case, place: str, *, may_repeat: bool = False) -> None:
        """Add a case, refusing a second one with the same id and snapshot time.

        With `may_repeat`, a repeat whose results agree is counted and dropped. That is for published
        files, which the user cannot mend.
        """
        earlier = self._cases.get(_key(case))
        if earlier:
            before, again = _results(earlier[0]) or {}, _results(case) or {}
            if not may_repeat or any(again.get(label, result) != result for label, result in before.items()):
                raise FieldError("id", f"{_describe(case)} is a duplicate of {earlier[1]}")
            self.left_out["repeated snapshot"] += 1
            return
        self._cases[_key(case)] = case, place
        check_rows(len(self._cases))
        quote, sources = case.supplied.quote, case.supplied.sources or ()
        history = case.supplied.history
        if (
            (quote and quote.prices and not quote.at)
            or (history and not history.at)
            or any(not source.at for source in sources)
        ):
            self.warn(UNDATED, case.question.id, only_for_replays=True)

    def leave_out(self, error: InputError) -> None:
        """Count a row that gives no case, under the reason that an error gives."""
        self.left_out[clip(error.problem, 120)] += 1

    @property
    def warnings(self) -> tuple[Notice, ...]:
        """One line for each problem, with its first few examples."""
        return tuple(warning.line for warning in self._warnings.values())

    def warn(
        self, problem: Notice, example: str, *, count: int = 1, shown: int = 3, only_for_replays: bool = False
    ) -> None:
        """Record an example of a problem. Each problem becomes one line, with the first `shown` examples."""
        if problem not in self._warnings:
            self._warnings[problem] = _Warning(problem, shown, only_for_replays)
        self._warnings[problem].examples[clip(example, 120)] = count

    def warn_unread(self, what: str, name: str) -> None:
        """Record a column or a key that is not read. All are named, since any may be a misspelt result."""
        self.warn(notice("unread", f"{what} that are not read"), name, shown=20)

    def dataset(self, name: str, kind: str) -> Dataset:
        """Build the dataset from everything collected."""
        cases = tuple(case for case, _ in self._cases.values())
        return Dataset(name, kind, cases, self.warnings, dict(self.left_out), knows_schedules=True)


def abbreviate(items: Sequence[str], shown: int = 3) -> str:
    """Join the first few items and count the rest, as in "a, b, c and 4 more"."""
    listed = [piece for item in items[:shown] for piece in (", ", item)][1:]
    return Phrase(*listed, f" and {len(items) - shown:,} more" if len(items) > shown else "")


def with_result_hint(unread: str, fields: Container[str | None]) -> str:
    """Name an unread column or key. If it is `outcome` and none of the `fields` holds results, say how."""
    is_result = name_key(unread) == "outcome" and "resolved_outcome" not in fields
    return f"{unread} (for results, give " + column_flag("result", unread) + ")" if is_result else unread


@contextmanager
def one_file(name: str, options: ReadOptions) -> Iterator[ReadOptions]:
    """Give the options for reading one file. At the end, refuse its bad rows or report them as skipped."""
    rows: dict[str, InputError | None] = {}
    with located(name):
        yield replace(options, rows=rows)
    errors = [error for error in rows.values() if error]
    if not errors:
        return
    listed = [clip(str(error), 500) for error in errors[:MOST_LISTED]]
    listed += [f"and {len(errors) - MOST_LISTED:,} more"] * (len(errors) > MOST_LISTED)
    problem = Phrase(f"{len(errors):,} rows are bad:", *("\n  " + line for line in listed))
    problem = Phrase(listed[0]) if len(errors) == 1 else problem
    if len(errors) == len(rows):
        raise InputError(f"{name}: " + problem, field=errors[0].field)
    if not options.skip_bad_rows:
        advice = f"to go on without {'them' if len(errors) > 1 else 'that row'}, give " + flag(
            "skip_bad_rows"
        )
        raise InputError(f"{name}: " + problem, field=errors[0].field, advice=advice)
    if options.warn:
        for line in listed:
            options.warn(notice("bad_row", f"{name}: skipped {line}"))
    if options.on_skipped:
        options.on_skipped(len(errors))


@contextmanager
def one_row(place: str, options: ReadOptions = DEFAULT_OPTIONS) -> Iterator[None]:
    """Read one row. Within `one_file`, an input error is kept for the end, and ends only this block."""
    try:
        yield
    except (InputError, ValidationError) as raised:
        error = as_input_error(raised) if isinstance(raised, ValidationError) else raised
        # A forecast of several rows is placed by its first, unless the one at fault has been named.
        if not error.has_its_row:
            error.at(place).has_its_row = True
        if options.rows is None or isinstance(error, NeedsOptionError):
            raise error from None
        options.rows[place] = InputError(str(error), field=error.field)
    else:
        if options.rows is not None:
            options.rows.setdefault(place, None)


def skipped_note(count: int) -> list[Notice]:
    """Return the warning that goes with a result for which some rows were skipped."""
    return [notice("bad_rows", f"Bad rows that were skipped: {count:,}.", count=count)] if count else []


def build_case(
    question: Question,
    results: dict[str, Result] | Resolution | None,
    close: TimeOrDay | None,
    *,
    supplied: Supplied = Supplied(),  # noqa: B008 - frozen
    snapshot_at: datetime | None = None,
    resolved_at: TimeOrDay | None = None,
    opened: TimeOrDay | None = None,
    scheduled: TimeOrDay | None = None,
) -> Case:
    """Build a case, keeping what a forecaster may see apart from the resolution.

    An open question's close time is its horizon. A resolved question's close time can give the answer
    away, so it is kept with the resolution. `scheduled` is a close that no result can have moved.
    """
    if opened or scheduled:
        question = replace(
            question,
            opened_at=opened.first if opened else None,
            scheduled_close=scheduled.first if scheduled else None,
        )
    closed_at = close.first if close else None
    if results is None:
        return Case(replace(question, horizon=closed_at), supplied, snapshot_at)
    known = resolved_at or close
    truth = results if isinstance(results, Resolution) else Resolution(results, None)
    return Case(
        question,
        supplied,
        snapshot_at,
        replace(truth, known_at=known.last if known else None, closed_at=closed_at),
    )


def close_can_move(names: Iterable[str]) -> bool:
    """Say whether a row's keys are those of an exchange that moves `close_time` when a market settles."""
    return not _MOVING_CLOSE.isdisjoint(map(name_key, names))


def results_of(winners: Iterable[str], labels: Sequence[str]) -> dict[str, Result]:
    """Mark each label as won or lost, given the winners."""
    won = set(winners)
    return {label: Result.YES if label in won else Result.NO for label in labels}


def is_either_or(question: Question) -> bool:
    """Say whether a question has two labels that are opposites, such as Yes and No."""
    shape = infer_shape("", question.labels)
    return len(question.labels) == 2 and (shape.kind, shape.basis) == (ShapeKind.ONE_WINS, Basis.LABELS)


def merge(datasets: Iterable[Dataset]) -> Dataset:
    """Merge datasets into one. A question that appears twice is kept once, resolved if either copy is."""
    parts = list(datasets)
    if len(parts) == 1:
        return parts[0]
    kept: dict[_Key, tuple[Case, str]] = {}
    left_out: Counter[str] = Counter()
    for part in parts:
        left_out.update(part.left_out)
        for case in part.cases:
            earlier, source = kept.setdefault(_key(case), (case, part.name))
            if earlier is case:
                continue
            differing = _conflict(earlier, case)
            if differing:
                raise FieldError(
                    "id", f"{_describe(case)} is in both {source} and {part.name}, with different {differing}"
                )
            if _completeness(case) > _completeness(earlier):
                kept[_key(case)] = case, part.name
    return Dataset(
        name="+".join(dict.fromkeys(part.name for part in parts)),
        kind="+".join(sorted({kind for part in parts for kind in part.kind.split("+")})),
        cases=tuple(case for case, _ in kept.values()),
        warnings=tuple(dict.fromkeys(warning for part in parts for warning in part.warnings)),
        left_out=dict(left_out),
        answers_only=tuple(case for part in parts for case in part.answers_only),
        knows_schedules=True,
    )


def _conflict(one: Case, other: Case) -> str | None:
    """Name the part in which two copies of a case disagree, or return None."""
    # Two people's tables both have a question 1 with outcomes Yes and No.
    if normalize(one.question.title) != normalize(other.question.title):
        return "titles"
    if (one.question.labels, one.question.scale) != (other.question.labels, other.question.scale):
        return "outcomes"
    if (
        one.resolution
        and other.resolution
        and (_results(one), one.resolution.value) != (_results(other), other.resolution.value)
    ):
        return "results"
    quote, second = one.supplied.quote, other.supplied.quote
    return "prices" if quote and second and quote.prices != second.prices else None


def _completeness(case: Case) -> tuple[bool, bool, bool]:
    return case.resolution is not None, case.supplied.sources is not None, case.supplied.quote is not None


def _results(case: Case) -> Mapping[str, Result] | None:
    return case.resolution.results if case.resolution else None


def _key(case: Case) -> _Key:
    return case.question.id, case.snapshot_at


def _describe(case: Case) -> str:
    return repr(clip(case.question.id, 120)) + (f" at {iso(case.snapshot_at)}" if case.snapshot_at else "")
