"""Generates shadow questions about upcoming games and prices, from sources that need no key."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from foresay.domain.errors import FieldError, ServiceError, notice
from foresay.domain.times import Clock
from foresay.live.job_report import ItemState, JobItem, JobReport
from foresay.live.shadow.questions import (
    COINS,
    INDEXES,
    ShadowQuestion,
    ShadowQuestions,
    coin_question,
    eastern_day,
    game_question,
    index_question,
)
from foresay.runtime.deadline import Deadline
from foresay.runtime.threads import gather, spawn
from foresay.services.feeds import coinbase, espn, yahoo

SOURCES = (*espn.LEAGUES, yahoo.SERVICE, coinbase.SERVICE)
HOURS = 24
CALL_S = 20


@dataclass(frozen=True, slots=True)
class Feeds:
    """The clients that supply games, stock indexes and coin prices."""

    espn: espn.Espn
    yahoo: yahoo.Yahoo
    coinbase: coinbase.Coinbase


@dataclass
class QuestionGenerator:
    """Creates shadow questions and stores the new ones."""

    feeds: Feeds
    questions: ShadowQuestions
    clock: Clock

    def generate(self, sources: Sequence[str] = (), hours: float = HOURS) -> JobReport:
        """Add a question for each game within `hours`, and for each index's or coin's next session.

        With no `sources`, all are used. A question that is already stored is not added again.
        """
        unknown = [source for source in sources if source not in SOURCES]
        if unknown:
            raise FieldError("source", f"{unknown[0]!r} is not one of {', '.join(SOURCES)}")
        report, chosen = JobReport(), dict.fromkeys(sources or SOURCES)
        for part in gather([spawn(self._generate_from, source, hours, bool(sources)) for source in chosen]):
            report.merge(part)
        return report

    def _generate_from(self, source: str, hours: float, asked_for: bool) -> JobReport:
        report, now = JobReport(), self.clock.now()
        is_league = source in espn.LEAGUES
        found = self._games(source, now, hours, report) if is_league else self._prices(source, now)
        try:
            for shadow in found:
                if self.questions.add(shadow):
                    question = shadow.question
                    report.items.append(JobItem(question.id, ItemState.GENERATED, question.title))
        except ServiceError as error:
            if source == yahoo.SERVICE and not asked_for:
                report.warn(
                    notice(
                        "feed_failed", f"Yahoo often refuses servers, so its questions are optional: {error}"
                    )
                )
            else:
                report.items.append(JobItem(source, ItemState.FAILED, str(error)))
        return report

    def _games(self, league: str, now: datetime, hours: float, report: JobReport) -> Iterator[ShadowQuestion]:
        day, until = eastern_day(now), now + timedelta(hours=hours)
        while day <= eastern_day(until):
            for game in self.feeds.espn.board(league, day, Deadline(CALL_S)):
                if game.stage is espn.GameStage.SCHEDULED and now < game.starts_at <= until:
                    shadow = game_question(league, day, game)
                    if game.doubleheader:
                        # A doubleheader's games can swap ids, and the second has no fixed start.
                        reason = "it is in a doubleheader"
                        report.items.append(JobItem(shadow.question.id, ItemState.SKIPPED, reason))
                    else:
                        yield shadow
            day += timedelta(days=1)

    def _prices(self, source: str, now: datetime) -> Iterator[ShadowQuestion]:
        for symbol in INDEXES if source == yahoo.SERVICE else ():
            closes = self.feeds.yahoo.closes(symbol, now.date() - timedelta(days=7), now, Deadline(CALL_S))
            known = [(day, close) for day, close in closes.items() if close]
            if not known:
                raise ServiceError(f"yahoo has no recent close of {symbol}")
            yield index_question(symbol, *max(known), now)
        for product in COINS if source == coinbase.SERVICE else ():
            hourly = self.feeds.coinbase.closes(product, now, Deadline(CALL_S))
            if not hourly:
                raise ServiceError(f"coinbase has no recent price of {product}")
            yield coin_question(product, *max(hourly.items()), now)
