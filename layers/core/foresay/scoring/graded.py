"""Names the scoring rules, and defines the graded rows from which every score and comparison is computed."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime
from enum import StrEnum
from functools import lru_cache

from foresay.domain.distribution import Quantiles
from foresay.domain.errors import Notice
from foresay.domain.forecast import Doubt, Forecast, count_doubts
from foresay.domain.names import first_outcome
from foresay.domain.question import Question, Quote, Resolution
from foresay.domain.scale import Scale, ScaleKind
from foresay.domain.series import PastValues
from foresay.domain.text import normalize


class Rule(StrEnum):
    """A way of scoring forecasts. The first three are Brier scores. Lower is better under each."""

    ARENA = "arena"
    """Squared error averaged over outcomes, then over an event's forecasts, then over events."""
    SINGLE_BINARY = "single_binary"
    """Squared error on the first outcome, averaged over forecasts."""
    MULTICLASS = "multiclass"
    """Squared error summed over outcomes, averaged over forecasts."""
    LOG = "log"
    """Minus the log of the probability given to what happened, averaged over forecasts."""
    RPS = "rps"
    """The ranked probability score, averaged over the forecasts whose outcomes have an order."""
    WIS = "wis"
    """The weighted interval score of a number or a date: twice the mean pinball loss at 23 levels."""
    CRPS = "crps"
    """The same over every level."""
    METACULUS = "metaculus"
    """Minus Metaculus's baseline score, of a question with one winner or with both bounds."""

    @property
    def label(self) -> str:
        """Return the score's name as it reads in a sentence, such as "arena Brier"."""
        names = {
            Rule.LOG: "log score",
            Rule.RPS: "ranked probability score",
            Rule.WIS: "WIS",
            Rule.CRPS: "CRPS",
            Rule.METACULUS: "Metaculus baseline score, negated,",
        }
        return names.get(self, f"{self} Brier")


BRIER_RULES = (Rule.ARENA, Rule.SINGLE_BINARY, Rule.MULTICLASS)
RULES_WITH_UNITS = (Rule.WIS, Rule.CRPS)


@dataclass(frozen=True, slots=True)
class GradedRow:
    """One forecast joined to its result and to the market's prices.

    `probabilities`, `happened` and `prices` follow the order of `labels`. They hold only the first outcome
    when `Graded.first_only` is set. A number or a date has none of them, and has `quantiles` and `truth`.
    """

    id: str
    event_id: str
    snapshot_at: datetime | None
    question: Question | None
    """None when the results come from an actuals file, which holds no questions."""
    forecast: Forecast | None
    """None when the question was not forecast. `probabilities` then holds the uniform prior."""
    probabilities: tuple[float, ...]
    happened: tuple[bool | None, ...]
    """Whether each outcome happened. None means that it is void."""
    prices: tuple[float | None, ...]
    p_first: float
    """The first outcome's probability. A stated `p_yes` takes precedence, as in the arena's CLI."""
    price_age_s: float | None = None
    quote: Quote | None = None
    """The prices and order books that came with the question, whenever they were recorded."""
    quantiles: Quantiles | None = None
    """None if the forecast failed or is missing, and its question has no bounds to make a prior from."""
    truth: Resolution | None = None
    history: PastValues | None = None

    @property
    def scale(self) -> Scale:
        """Return the scale of a row that is a number or a date."""
        assert self.question and self.question.scale
        return self.question.scale

    @property
    def unit(self) -> str:
        """Name what a number's score is measured in. Each of a hub's targets is a unit of its own."""
        if self.question and self.question.hub_task:
            return self.question.category
        return "days" if self.scale.kind is ScaleKind.DATE else normalize(self.scale.unit)

    @property
    def labels(self) -> tuple[str, ...]:
        """Return the question's outcomes with the first outcome in front, or () if there is no question."""
        return first_in_front(self.question.labels) if self.question and self.question.labels else ()

    @property
    def group(self) -> str:
        """Return the name of the questions whose results move with this one's. Empty means its event."""
        return self.question.group if self.question else ""


@lru_cache(maxsize=4096)
def first_in_front(labels: tuple[str, ...]) -> tuple[str, ...]:
    """Move the first outcome to the front of the labels, so that No, Yes becomes Yes, No."""
    first = first_outcome(labels)
    return (first, *(label for label in labels if label != first))


@dataclass(frozen=True, slots=True)
class Graded:
    """A set of forecasts joined to their results, ready to be scored or compared."""

    rows: tuple[GradedRow, ...] = ()
    first_only: bool = False
    """True when the forecasts or the results cover only each question's first outcome."""
    cost_micros: int = 0
    """The cost of all the forecasts, scored or not, in millionths of a dollar."""
    warnings: tuple[Notice, ...] = ()
    unscored: tuple[Forecast, ...] = ()
    """The forecasts that have no row, because their questions are open or void."""
    void: tuple[GradedRow, ...] = ()
    """The forecasts whose outcomes are all void, as rows. They have no score, but a trade is refunded."""
    n_open: int = 0
    """How many of the unscored forecasts are of questions that have not resolved."""
    numbers: tuple[GradedRow, ...] = ()
    """The rows of numbers and dates. `rows` holds those with labels."""

    @property
    def all_rows(self) -> tuple[GradedRow, ...]:
        """Return the rows of both kinds."""
        return self.rows + self.numbers

    def with_rows(self, rows: Iterable[GradedRow]) -> "Graded":
        """Return it with these rows, of either kind, in place of its own."""
        every = tuple(rows)
        numbers = tuple(row for row in every if row.truth)
        return replace(
            self, rows=tuple(row for row in every if not row.truth) if numbers else every, numbers=numbers
        )

    def rows_for(self, rule: Rule) -> tuple[GradedRow, ...]:
        """Return the rows of the kind that a rule can score."""
        if rule is Rule.METACULUS:
            return self.all_rows
        return self.numbers if rule in RULES_WITH_UNITS else self.rows

    @property
    def forecasts(self) -> list[Forecast]:
        """Return all the forecasts, scored or not."""
        return [row.forecast for row in self.all_rows if row.forecast] + list(self.unscored)

    @property
    def doubts(self) -> dict[Doubt, int]:
        """Count the forecasts, scored or not, that have each doubt."""
        return count_doubts(forecast.doubts for forecast in self.forecasts)

    @property
    def brier_rules(self) -> tuple[Rule, ...]:
        """Return the Brier rules that these rows allow."""
        return (Rule.SINGLE_BINARY,) if self.first_only else BRIER_RULES

    @property
    def rule(self) -> Rule:
        """Return the headline rule: `arena`, or `single_binary` when only first outcomes are known."""
        return Rule.SINGLE_BINARY if self.first_only else Rule.ARENA

    @property
    def n_missing(self) -> int:
        """Return the number of resolved questions that have no forecast."""
        return sum(row.forecast is None for row in self.all_rows)
