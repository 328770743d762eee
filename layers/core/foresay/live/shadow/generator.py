"""Making the shadow set's questions, from free sources, about what has not yet started."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from foresay.domain.errors import InputError, ServiceError
from foresay.domain.times import Clock
from foresay.live.job_report import ItemState, JobItem, JobReport
from foresay.live.shadow.questions import (
    COINS,
    INDEXES,
    ShadowQuestion,
    ShadowQuestions,
    coin_fixture,
    eastern_day,
    game_fixture,
    index_fixture,
)
from foresay.runtime.deadline import Deadline
from foresay.runtime.threads import gather, spawn
from foresay.services.feeds import coinbase, espn, yahoo

SOURCES = (*espn.LEAGUES, yahoo.SERVICE, coinbase.SERVICE)
HOURS = 24
CALL_S = 20


@dataclass(frozen=True, slots=True)
class Feeds:
    espn: espn.Espn
    yahoo: yahoo.Yahoo
    coinbase: coinbase.Coinbase


@dataclass
class QuestionGenerator:
    feeds: Feeds
    fixtures: ShadowQuestions
    clock: Clock

    def generate(self, sources: Sequence[str] = (), hours: float = HOURS) -> JobReport:
        """Games that start within `hours`, and each price's next session. Doing it twice adds nothing."""
        if unknown := [source for source in sources if source not in SOURCES]:
            raise InputError(f"source: {unknown[0]!r} is not one of {', '.join(SOURCES)}", field="source")
        tally, chosen = JobReport(), dict.fromkeys(sources or SOURCES)
        for part in gather([spawn(self._from, source, hours, bool(sources)) for source in chosen]):
            tally.absorb(part)
        return tally

    def _from(self, source: str, hours: float, asked_for: bool) -> JobReport:
        tally, now = JobReport(), self.clock.now()
        found = (
            self._games(source, now, hours, tally) if source in espn.LEAGUES else self._prices(source, now)
        )
        try:
            for fixture in found:
                if self.fixtures.add(fixture):
                    tally.items.append(
                        JobItem(fixture.question.id, ItemState.GENERATED, fixture.question.title)
                    )
        except ServiceError as error:
            if source == yahoo.SERVICE and not asked_for:
                tally.warnings.append(f"Yahoo often refuses servers, so its questions are optional: {error}")
            else:
                tally.items.append(JobItem(source, ItemState.FAILED, str(error)))
        return tally

    def _games(self, league: str, now: datetime, hours: float, tally: JobReport) -> Iterator[ShadowQuestion]:
        day, until = eastern_day(now), now + timedelta(hours=hours)
        while day <= eastern_day(until):
            for game in self.feeds.espn.board(league, day, Deadline(CALL_S)):
                if game.stage is espn.Stage.SCHEDULED and now < game.starts_at <= until:
                    fixture = game_fixture(league, day, game)
                    if game.doubleheader:
                        # Its games swap ids and start when the first one ends.
                        tally.items.append(
                            JobItem(fixture.question.id, ItemState.SKIPPED, "it is in a doubleheader")
                        )
                    else:
                        yield fixture
            day += timedelta(days=1)

    def _prices(self, source: str, now: datetime) -> Iterator[ShadowQuestion]:
        for symbol in INDEXES if source == yahoo.SERVICE else ():
            closes = self.feeds.yahoo.closes(symbol, now.date() - timedelta(days=7), now, Deadline(CALL_S))
            if not (known := [(day, close) for day, close in closes.items() if close]):
                raise ServiceError(f"yahoo has no recent close of {symbol}")
            yield index_fixture(symbol, *max(known), now)
        for product in COINS if source == coinbase.SERVICE else ():
            if not (hourly := self.feeds.coinbase.closes(product, now, Deadline(CALL_S))):
                raise ServiceError(f"coinbase has no recent price of {product}")
            yield coin_fixture(product, *max(hourly.items()), now)
