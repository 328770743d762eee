"""Define the scoring rules, and the graded rows from which every score and comparison is computed."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from foresay.domain.forecast import Forecast
from foresay.domain.question import Question


class Rule(StrEnum):
    """A way of averaging squared errors into a Brier score. Lower is better under each."""

    ARENA = "arena"
    """Squared error averaged over outcomes, then over an event's forecasts, then over events."""
    SINGLE_BINARY = "single_binary"
    """Squared error on the first outcome, averaged over forecasts."""
    MULTICLASS = "multiclass"
    """Squared error summed over outcomes, averaged over forecasts."""


@dataclass(frozen=True, slots=True)
class Row:
    """One forecast joined to its result and to the market's prices.

    `probabilities`, `happened` and `prices` follow the order of the question's outcomes. They hold only the
    first outcome when `Graded.first_only` is set.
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


@dataclass(frozen=True, slots=True)
class Graded:
    """A set of forecasts joined to their results, ready to be scored or compared."""

    rows: tuple[Row, ...] = ()
    first_only: bool = False
    """True when the forecasts or the results cover only each question's first outcome."""
    cost_micros: int = 0
    """The cost of all the forecasts, scored or not, in millionths of a dollar."""
    n_late: int = 0
    """The number of scored forecasts that are dated after their result."""
    warnings: tuple[str, ...] = ()

    @property
    def rule(self) -> Rule:
        """Return the headline rule: `arena`, or `single_binary` when only first outcomes are known."""
        return Rule.SINGLE_BINARY if self.first_only else Rule.ARENA

    @property
    def n_missing(self) -> int:
        """Return the number of resolved questions that have no forecast."""
        return sum(row.forecast is None for row in self.rows)
