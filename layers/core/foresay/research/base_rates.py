"""Gives a question its base rate: from the rule that fits a data series, or from similar past questions.

A rule, in priors.toml, uses no result and no service, so it is the same live and in a replay.
"""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from functools import cached_property, lru_cache
from itertools import islice
from typing import Annotated, Any, NamedTuple

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from foresay.domain.cutoff import Cutoff
from foresay.domain.errors import InputError
from foresay.domain.event import as_input_error
from foresay.domain.question import BaseRate, Case, Level, Question, Result, SeriesPrior
from foresay.domain.shape import Shape, ShapeKind
from foresay.domain.text import normalize, without_accents
from foresay.domain.times import read_time
from foresay.research.series_models import MODELS, Period, SeriesModel
from foresay.storage.text_files import packaged_text, read_toml

_SUREST = 0.999
_WORD = re.compile(r"\w+")
# 2026-03-22, March 22, 2026 or 22 March 2026. In 03/04/2026 the month is ambiguous.
_DAY = re.compile(r"\b(?:\d{4}-\d\d-\d\d|(?:[A-Za-z]{3,9} \d\d?|\d\d? [A-Za-z]{3,9}),? \d{4})\b")
_STATED_LEVEL = re.compile(r"Value on (\d{4}-\d\d-\d\d): (-?\d{1,20}(?:\.\d{1,20})?)\.?(?!\S)")


def _words(text: str) -> str:
    """Reduce text to lower-case words, each between spaces, so that `in` finds only whole words."""
    return " " + " ".join(_WORD.findall(without_accents(normalize(text)))) + " "


_Phrase = Annotated[str, Field(pattern=r"\w"), AfterValidator(_words)]


class Wording(BaseModel):
    """The phrases that call for a rule: a title needs each of `all_of`, and one of `any_of` if it has any."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    all_of: tuple[_Phrase, ...] = Field(min_length=1)
    any_of: tuple[_Phrase, ...] = ()

    def fits(self, words: str) -> bool:
        """Return whether a title's words have these phrases."""
        has = words.__contains__
        return all(map(has, self.all_of)) and (not self.any_of or any(map(has, self.any_of)))


@dataclass(frozen=True, slots=True, eq=False)
class PriorRule:
    """One row of priors.toml: a wording, and the model that questions so worded get."""

    name: str
    about: str
    wording: Wording
    model: SeriesModel


class SeriesPriors:
    """The rules in the user's priors.toml, then the built-in ones. The first that fits a title is used."""

    def __init__(self, user_rows: Callable[[], dict[str, Any]] = dict) -> None:
        self._user_rows = user_rows
        # The horizons of a question share its title, and later rounds often repeat it.
        self._rule_for = lru_cache(maxsize=4096)(self._first_fit)

    @cached_property
    def rules(self) -> list[PriorRule]:
        """The rules, in the order in which they are tried. A user's replaces a built-in one of its name."""
        built_in = read_toml(packaged_text("foresay.research", "priors.toml"), "priors.toml")
        user = self._user_rows()
        added = {name: row for name, row in user.items() if name not in built_in}
        return [_read_rule(name, row) for name, row in (added | built_in | user).items()]

    def prior(self, question: Question, cutoff: Cutoff, today: datetime) -> SeriesPrior | None:
        """Return the prior of a Yes or No question, or None if no rule fits it or its dates are unknown."""
        labels = [normalize(label) for label in question.labels]
        if sorted(labels) not in (["no", "yes"], ["yes"]):
            return None
        rule = self._rule_for(question.shared_wording(question.title))
        if not rule:
            return None
        level = question.level or _level_in(question.background)
        if level and not cutoff.covers(level.at):
            level = None
        start, end = _dates(question, today.date())
        days = tuple(dict.fromkeys([*map(datetime.date, question.horizons), end]))
        expected = _chances(rule, level.value if level else None, start, days)
        if expected is None:
            return None
        chances, description = expected
        p_yes = chances[end]
        values = dict(
            zip(question.labels, [p_yes if each == "yes" else 1 - p_yes for each in labels], strict=True)
        )
        return SeriesPrior(values, rule.name, description, level.at if level else today)

    def _first_fit(self, title: str) -> PriorRule | None:
        words = _words(title)
        return next((rule for rule in self.rules if rule.wording.fits(words)), None)


@lru_cache(maxsize=256)
def _chances(
    rule: PriorRule, level: float | None, start: date, days: tuple[date | None, ...]
) -> tuple[dict[date | None, float], str] | None:
    """Return a rule's chance of Yes on each day, and that in words. A question's horizons share both."""
    chances = {}
    for day in days:
        chance = rule.model.chance(level, Period(start, day) if day and day > start else None)
        if chance is None:
            return None
        chances[day] = round(min(_SUREST, max(1 - _SUREST, chance)), 4)
    return chances, _description(rule, chances)


def _read_rule(name: str, row: object) -> PriorRule:
    where = f"priors.toml: [{name}]"
    if not isinstance(row, dict):
        raise InputError(f"priors.toml: {name} must be under a rule's name, such as [my-rule]")
    constants = {key: value for key, value in row.items() if key not in Wording.model_fields}
    model, about = normalize(str(constants.pop("model", ""))), str(constants.pop("about", ""))
    if model not in MODELS:
        raise InputError(f"{where} model: needs one of {', '.join(MODELS)}")
    try:
        return PriorRule(name, about, Wording.model_validate(row), MODELS[model].model_validate(constants))
    except ValidationError as error:
        raise InputError(f"{where} {as_input_error(error)}") from None


def _dates(question: Question, today: date) -> tuple[date, date | None]:
    """Return the day that a question compares with, and the day that it asks about.

    Outside a round they are read from the title. Today and the horizon stand in for any that it lacks.
    """
    horizon = question.horizon.date() if question.horizon else None
    if question.due and question.horizons:
        return question.due.date(), horizon
    days = set()
    # What follows the question mark may be a worked example, with dates of its own.
    for text in _DAY.findall(question.title.partition("?")[0])[:2]:
        with suppress(InputError):
            days.add(read_time(text).first.date())
    if len(days) > 1:
        return min(days), max(days)
    day = days.pop() if days else today
    return (today, day) if day > today else (day, horizon)


def _level_in(background: str) -> Level | None:
    """Read the level from a background that starts as "Value on 2026-03-05: 0.45"."""
    found = _STATED_LEVEL.match(background)
    if found:
        with suppress(InputError):
            return Level(float(found[2]), read_time(found[1]).first)
    return None


def _description(rule: PriorRule, chances: Mapping[date | None, float]) -> str:
    answers = ", ".join(f"{p:.3g} for {day}" if day else f"{p:.3g}" for day, p in chances.items())
    sentence = f'A fixed rule for this kind of question ("{rule.name}") puts the chance of Yes at {answers}.'
    return f"{sentence} {rule.about}".strip()


# How many results a group needs before it counts as much as the wider one.
PRIOR_STRENGTH = 5
# ForecastBench publishes a result one to two weeks after its date.
_PUBLICATION_LAG = timedelta(days=14)
_ROUND_PREFIX = re.compile(r"\d{4}-\d\d-\d\d:")
_TEMPLATE_WORDS = 8
_COMMON_WORD = re.compile(r"(?<![\w'’])[a-z]+\b")


class _Kind(NamedTuple):
    """All that a question's base rate depends on."""

    labels: tuple[str, ...]
    shape: Shape
    source: str
    category: str
    wording: tuple[str, ...]


@dataclass
class _Group:
    """The results of one group in time order. `yes_so_far[n]` counts the yeses among the first n."""

    times: list[datetime] = field(default_factory=list)
    yes_so_far: list[int] = field(default_factory=lambda: [0])


class PastResults:
    """An index of resolved questions, which says how often similar ones had resolved yes by a given time.

    Questions are grouped three times, each more narrowly: by outcome and shape, then also by source and
    category, then also by wording. Each group's rate is shrunk toward the wider group's rate, and the widest
    toward the shape's prior.
    """

    def __init__(self, cases: Iterable[Case]) -> None:
        # Snapshots of one question share one result, which must count once.
        known = {}
        for case in cases:
            question, resolution = case.question, case.resolution
            if resolution and resolution.known_at:
                known[question.id] = (resolution.known_at + _lag(question), question, resolution.results)
        self._groups: dict[Hashable, _Group] = defaultdict(_Group)
        for known_at, question, results in sorted(known.values(), key=lambda entry: entry[0]):
            kind = _kind_of(question)
            for label, result in results.items():
                for key in _group_keys(kind, label) if result is not Result.VOID else ():
                    group = self._groups[key]
                    group.times.append(known_at)
                    group.yes_so_far.append(group.yes_so_far[-1] + (result is Result.YES))
        # A round asks many questions of one kind at one cutoff.
        self._rate_of_kind = lru_cache(maxsize=1024)(self._rate)

    def base_rate(self, question: Question, by: datetime) -> BaseRate | None:
        """Return each outcome's base rate from the results known at `by`, or None if there are none."""
        return self._rate_of_kind(_kind_of(question), by)

    def _rate(self, kind: _Kind, by: datetime) -> BaseRate | None:
        rates, similar, newest = {}, 0, None
        for label, rate in zip(kind.labels, kind.shape.prior(len(kind.labels)), strict=True):
            for key in _group_keys(kind, label):
                group = self._groups.get(key)
                if not group or group.times[0] > by:
                    break
                count = bisect_right(group.times, by)
                rate = (group.yes_so_far[count] + PRIOR_STRENGTH * rate) / (count + PRIOR_STRENGTH)
                similar, newest = max(similar, count), max(newest or group.times[0], group.times[count - 1])
            rates[label] = rate
        return BaseRate(rates, similar, newest) if newest else None


def _lag(question: Question) -> timedelta:
    """Return how long a result takes to be published. Older datasets show ForecastBench only in the id."""
    due = _ROUND_PREFIX.match(question.id)
    in_round = due and question.id.startswith(f"{question.source}:", due.end())
    return _PUBLICATION_LAG if in_round else timedelta()


def _kind_of(question: Question) -> _Kind:
    # The first lower-case words leave out a title's names, numbers and dates.
    words = islice(_COMMON_WORD.finditer(question.title), _TEMPLATE_WORDS)
    return _Kind(
        question.labels, question.shape, question.source, question.category, tuple([w[0] for w in words])
    )


def _group_keys(kind: _Kind, label: str) -> tuple[Hashable, ...]:
    """Return the keys of the groups that an outcome belongs to, from the widest to the narrowest."""
    shape, count = kind.shape.kind, len(kind.labels)
    if shape is ShapeKind.LADDER:
        # A threshold's rate moves with the level of the series, so old ladders say little.
        return ()
    # Independent outcomes rarely repeat by name, but the share that come true does.
    key = (shape, count == 1) if shape is ShapeKind.INDEPENDENT else (shape, count, normalize(label))
    return key, (key, kind.source, kind.category), (key, kind.source, kind.category, kind.wording)
