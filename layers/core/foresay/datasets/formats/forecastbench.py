"""Reads ForecastBench's question and resolution sets.

A case is one question of one set at one resolution date. Its id is `DUE:SOURCE:ID:DATE` for a data series,
and `DUE:SOURCE:ID` for a market, because the day that a market settled would hint at its result.
"""

import math
import re
import sys
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from functools import cache, lru_cache, partial
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field

from foresay.datasets.cases import Collector, one_row, results_of
from foresay.datasets.cells import read_probability
from foresay.datasets.files import (
    check_rows,
    located,
)
from foresay.datasets.formats.exchanges.listing import Time
from foresay.datasets.formats.external import ExternalRecord
from foresay.datasets.options import ReadOptions
from foresay.domain.errors import FieldError, InputError, notice
from foresay.domain.event import Text, market_ids
from foresay.domain.question import (
    YES_NO,
    Case,
    Dataset,
    Level,
    Question,
    Quote,
    Resolution,
    Supplied,
)
from foresay.domain.shape import infer_shape
from foresay.domain.times import TimeOrDay, as_utc, midnight

MARKET_SOURCES = frozenset({"infer", "kalshi", "manifold", "metaculus", "polymarket"})
SET_LISTS = ("questions", "resolutions")
"""A set holds its rows under one of these keys."""
NO_RESOLUTIONS = notice(
    "no_resolution_set", "a question set came with no resolution set, so its questions are open"
)
ZERO_AVERAGES = notice(
    "zero_averages",
    "a question set gives every ACLED average as zero, so those averages are treated as unknown",
)
# About half of real averages are zero, so this many together are no accident.
_TOO_MANY_ZEROS = 10

_DAY = r"\d{4}-\d\d-\d\d"
_ID = re.compile(rf"({_DAY}):([\w-]+):(.+?)(?::({_DAY}))?", re.DOTALL)


def _plausible(moment: date) -> date:
    if not 1900 <= moment.year < 9000:
        raise ValueError(f"the year {moment.year} is out of range")
    return as_utc(moment) if isinstance(moment, datetime) else moment


BlankAsNone = BeforeValidator(lambda value: None if value in ("N/A", "") else value)
Day = Annotated[date, AfterValidator(_plausible)]
_Instant = Annotated[datetime, AfterValidator(_plausible)]
_OptionalText = Annotated[Text | None, BlankAsNone]


@dataclass(frozen=True, slots=True)
class CaseKey:
    """The parts of a ForecastBench case's id: due date, source, question id and resolution date."""

    due: date
    source: str
    id: str
    day: date | None
    """The resolution date, or None for a market."""

    @classmethod
    def read(cls, case_id: str) -> Self | None:
        """Parse a case id, or return None if it is not a ForecastBench one."""
        found = _ID.fullmatch(case_id)
        if not found:
            return None
        try:
            day = date.fromisoformat(found[4]) if found[4] else None
            return cls(date.fromisoformat(found[1]), found[2], found[3], day)
        except ValueError:
            return None

    @property
    def event_id(self) -> str:
        return f"{self.source}:{self.id}"

    @property
    def group(self) -> str:
        """A round's series from one source move together. A market goes with its own event."""
        return f"{self.due}:{self.source}" if self.day else ""

    @property
    def case_id(self) -> str:
        return f"{self.due}:{self.event_id}" + (f":{self.day}" if self.day else "")


def with_group(case: Case) -> Case:
    """Give a ForecastBench case that was stored without a group the one that its id implies."""
    question = case.question
    key = None if question.group else CaseKey.read(question.id)
    if not (key and key.group and key.source == question.source):
        return case
    return replace(case, question=replace(question, group=key.group))


class SetHeader(ExternalRecord):
    """The top-level field that every ForecastBench file has."""

    forecast_due_date: Day


class SetRow(ExternalRecord):
    """The fields that identify a question in any ForecastBench file."""

    id: Text = Field(min_length=1, max_length=250)
    source: str = Field(pattern=r"^[A-Za-z0-9_-]{1,40}$")


class _Question(SetRow):
    question: Text = Field(pattern=r"\S")
    resolution_criteria: _OptionalText = None
    background: _OptionalText = None
    url: _OptionalText = None
    market_info_resolution_criteria: _OptionalText = None
    market_info_open_datetime: Time = None
    market_info_close_datetime: Annotated[_Instant | None, BlankAsNone] = None
    freeze_datetime: Annotated[_Instant | None, BlankAsNone] = None
    freeze_datetime_value: _OptionalText = None
    freeze_datetime_value_explanation: _OptionalText = None
    resolution_dates: Annotated[list[Day] | None, BlankAsNone] = Field(None, max_length=50)


class _Resolved(SetRow):
    resolution_date: Day
    resolved: bool
    resolved_to: float | None = None


def is_combination(row: object) -> bool:
    """Return whether a row is about a combination of questions, which Foresay does not forecast."""
    return isinstance(row, dict) and isinstance(row.get("id"), list)


@dataclass
class Sets:
    """Collects question and resolution sets in any order, and pairs them by due date."""

    _found: Collector = field(default_factory=Collector)
    _questions: dict[date, dict[tuple[str, str], tuple[_Question, str]]] = field(default_factory=dict)
    _resolutions: dict[date, list[tuple[_Resolved, str]]] = field(default_factory=dict)

    def add(self, name: str, document: dict[str, Any], options: ReadOptions) -> None:
        """Take in one question set or resolution set. `name` identifies its file in errors."""
        due = SetHeader.model_validate(document).forecast_due_date
        listed = next(key for key in SET_LISTS if isinstance(document.get(key), list))
        check_rows(len(document[listed]))
        # The set for humans is a sample of the set for models, under the same due date.
        questions = self._questions.setdefault(due, {}) if listed == "questions" else None
        resolutions = self._resolutions.setdefault(due, []) if questions is None else []
        for number, raw in enumerate(document[listed], 1):
            place = f"{name}: row {number}"
            with one_row(f"row {number}", options):
                if is_combination(raw):
                    self._found.left_out["combination"] += 1
                elif questions is None:
                    resolutions.append((_Resolved.model_validate(raw), place))
                else:
                    asked = _Question.model_validate(raw)
                    first, _ = questions.setdefault((asked.source, asked.id), (asked, place))
                    if first.question != asked.question:
                        raise FieldError("id", f"{asked.id!r} names two different questions")

    def dataset(self, name: str) -> Dataset:
        """Build a dataset from the sets added so far. Questions with no resolution set are left open."""
        if not self._questions:
            raise InputError(
                f"{name}: has ForecastBench resolutions but no question set; give a folder with both"
            )
        for due in self._questions:
            self._drop_empty_averages(due)
        for due in sorted(self._questions.keys() | self._resolutions.keys()):
            if due in self._resolutions:
                self._add_resolved(due)
            else:
                self._add_open(due)
        return self._found.dataset(name, "forecastbench")

    def _drop_empty_averages(self, due: date) -> None:
        """Forget a round's ACLED averages if they are all zero, which means that its data was missing."""
        questions = self._questions[due]
        counts = [asked for asked, _ in questions.values() if asked.source == "acled"]
        # "Ten times" questions state one plus the average.
        all_zero = all(_number(asked.freeze_datetime_value) in (0, 1) for asked in counts)
        if all_zero and len(counts) >= _TOO_MANY_ZEROS:
            self._found.warn(ZERO_AVERAGES, str(due))
            for asked in counts:
                key = asked.source, asked.id
                questions[key] = asked.model_copy(update={"freeze_datetime_value": None}), questions[key][1]

    def _add_open(self, due: date) -> None:
        self._found.warn(NO_RESOLUTIONS, str(due), only_for_replays=True)
        for asked, place in self._questions[due].values():
            with located(place):
                horizons = _Horizons(asked, due)
                for day in _days(asked):
                    self._found.add(horizons.case(day, None), place)

    def _add_resolved(self, due: date) -> None:
        questions, left_out = self._questions.get(due, {}), self._found.left_out
        waiting = {(*key, day) for key, (asked, _) in questions.items() for day in _days(asked)}
        horizons_of = cache(lambda *key: _Horizons(questions[key][0], due))
        for row, place in self._resolutions[due]:
            if (row.source, row.id) not in questions:
                left_out["not in a question set"] += 1
                continue
            asked, asked_at = questions[row.source, row.id]
            day = row.resolution_date if asked.resolution_dates else None
            waiting.discard((row.source, row.id, day))
            if not row.resolved:
                # An unresolved row's resolved_to is only the latest price.
                left_out["unresolved"] += 1
            elif row.resolved_to not in (0, 1):
                left_out["resolved to neither 0 nor 1"] += 1
            else:
                with located(asked_at):
                    resolution = _resolution(row.resolution_date, bool(row.resolved_to))
                    case = horizons_of(row.source, row.id).case(day, resolution)
                with located(place):
                    self._found.add(case, place, may_repeat=True)
        if waiting:
            left_out["no resolution row yet"] += len(waiting)


def _days(asked: _Question) -> list[date | None]:
    return [*dict.fromkeys(asked.resolution_dates)] if asked.resolution_dates else [None]


@lru_cache(maxsize=4096)
def _resolution(resolution_date: date, happened: bool) -> Resolution:
    day = TimeOrDay(midnight(resolution_date), date_only=True)
    return Resolution(results_of(["Yes" if happened else "No"], YES_NO), day.last, day.first)


class _Horizons:
    """Makes the cases of one question in one round, and works out once what its horizons share."""

    def __init__(self, asked: _Question, due: date) -> None:
        def joined(*texts: str | None) -> str:
            return "\n\n".join(text.strip() for text in texts if text).replace(
                "{forecast_due_date}", str(due)
            )

        self._asked, self._due, opened = asked, due, asked.market_info_open_datetime
        self._texts = (
            joined(asked.question),
            joined(asked.resolution_criteria, asked.market_info_resolution_criteria),
            joined(_level_sentence(asked, due), asked.background),
        )
        self._question = partial(
            Question,
            event_id=CaseKey(due, asked.source, asked.id, None).event_id,
            labels=YES_NO,
            shape=infer_shape("", YES_NO),
            category=asked.source,
            source=asked.source,
            market=market_ids(asked.id if asked.source == "kalshi" else None, asked.url or ""),
            horizons=tuple(map(midnight, sorted(set(asked.resolution_dates or ())))),
            due=midnight(due),
            series=_series_names(asked) if asked.resolution_dates else (),
            level=_level(asked, due),
            # The round itself asks it by the due date.
            opened_at=min(opened.first, midnight(due)) if opened else None,
        )

    def case(self, day: date | None, resolution: Resolution | None) -> Case:
        asked, when = self._asked, str(day) if day else "the resolution date"
        title, rules, background = [text.replace("{resolution_date}", when) for text in self._texts]
        key = CaseKey(self._due, asked.source, asked.id, day)
        horizon = midnight(day) if day else asked.market_info_close_datetime
        question = self._question(
            id=key.case_id,
            group=sys.intern(key.group),
            title=title,
            rules=rules,
            background=background,
            horizon=horizon,
            scheduled_close=horizon,
        )
        return Case(question, Supplied(None if day else _quote(asked)), midnight(self._due), resolution)


def _series_names(asked: _Question) -> tuple[str, ...]:
    """Name the public series behind a question. ACLED, Wikipedia, shops and flights have none."""
    if asked.source == "fred":
        return (f"fred:{asked.id}",)
    if asked.source == "yfinance":
        # A pair of stocks has an id such as EXE_WY.
        return tuple(f"yahoo:{ticker}" for ticker in asked.id.split("_"))
    if asked.source == "dbnomics":
        # The link has PROVIDER/DATASET/SERIES, except in early sets. The id has underscores for slashes.
        path = (asked.url or "").partition("db.nomics.world/")[2]
        return (f"dbnomics:{path if '/' in path else asked.id.replace('_', '/', 2)}",)
    return ()


def _level_time(asked: _Question, due: date) -> datetime | None:
    """Return when a data series' stated value was recorded, if it has one from before the due date."""
    frozen = asked.freeze_datetime
    is_stated = asked.resolution_dates and asked.freeze_datetime_value
    return frozen if is_stated and frozen and frozen <= midnight(due) else None


def _level(asked: _Question, due: date) -> Level | None:
    value, at = _number(asked.freeze_datetime_value), _level_time(asked, due)
    return Level(value, at) if at and value is not None else None


def _number(text: str | None) -> float | None:
    try:
        value = float(text or "")
    except ValueError:
        return None  # Some values are words, such as the name of a record.
    return value if math.isfinite(value) else None


def _level_sentence(asked: _Question, due: date) -> str | None:
    at = _level_time(asked, due)
    explanation = asked.freeze_datetime_value_explanation or ""
    return f"Value on {at.date()}: {asked.freeze_datetime_value}. {explanation}" if at else None


def _quote(asked: _Question) -> Quote | None:
    if not asked.freeze_datetime_value:
        return None
    price = read_probability(asked.freeze_datetime_value, "freeze_datetime_value")
    return Quote(yes_and_no(price), asked.freeze_datetime, asked.source)


def yes_and_no(p_yes: float) -> dict[str, float]:
    """Return the probabilities of Yes and No, given that of Yes."""
    return {"Yes": p_yes, "No": round(1 - p_yes, 15)}
