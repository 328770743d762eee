"""Narrows a run's cases: by `--where`, to a random sample of events, and to the first few."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime

from foresay.backtest.config import ReplayConfig
from foresay.domain.cutoff import CutoffOrigin
from foresay.domain.question import Case
from foresay.domain.records import digest
from foresay.scoring.filters import read_where


@dataclass(frozen=True, slots=True)
class ScheduledCase:
    """A case, the cutoff at which it will be forecast, and where that cutoff came from."""

    case: Case
    at: datetime
    origin: CutoffOrigin

    @property
    def priced(self) -> bool:
        """Whether the dataset gives a price that may be used at the cutoff."""
        quote = self.case.supplied.quote
        if not (quote and quote.prices):
            return False
        return self.origin is CutoffOrigin.LIVE or (quote.at is not None and quote.at <= self.at)


def select(
    cases: Sequence[Case],
    config: ReplayConfig,
    with_cutoff: Callable[[Case], ScheduledCase],
    is_usable: Callable[[ScheduledCase], bool],
) -> tuple[list[ScheduledCase], list[str]]:
    """Return the cases that a run asks for, each with its cutoff, and any warnings about the choice.

    A sample and a limit count only usable cases, unless there are none.
    """
    where, warnings = read_where(config.where), []
    # A case that the filter drops whatever its cutoff needs none.
    possible = [case for case in cases if where.may_keep(case.question)]
    chosen = [
        each for each in map(with_cutoff, possible) if where.keeps(each.case.question, each.priced, each.at)
    ]
    if not chosen:
        raise where.nothing_matches(case.question for case in cases)
    if config.sample:
        usable = list(filter(is_usable, chosen)) or chosen
        events = _draw({each.case.question.event_id for each in usable}, config.sample, config.seed or 0)
        chosen = [each for each in chosen if each.case.question.event_id in events]
        if len(events) < config.sample:
            warnings.append(f"the sample asks for {config.sample:,} events, and takes all {len(events):,}")
    if config.limit:
        chosen = (list(filter(is_usable, chosen)) or chosen)[: config.limit]
    return chosen, warnings


def _draw(event_ids: set[str], size: int, seed: int) -> set[str]:
    """Draw events at random, by ordering them on a hash of the seed and the id.

    The draw does not depend on the file's order or on Python's version, and a larger one holds a smaller.
    """
    return set(sorted(event_ids, key=lambda event_id: digest(seed, event_id))[:size])
