"""What its source says of a shadow question. In doubt it stays open, and in the end it is void."""

from dataclasses import dataclass, field
from datetime import date, datetime, timedelta

from foresay.domain.question import Resolution, Result
from foresay.live.shadow.generator import Feeds
from foresay.live.shadow.questions import ShadowQuestion
from foresay.runtime.deadline import Deadline
from foresay.services.feeds import espn, yahoo

GIVE_UP = timedelta(days=14)
# A candle can still change just after its hour.
_SETTLING = timedelta(minutes=5)


@dataclass
class ShadowResolver:
    """For one pass: it remembers the boards that it has read."""

    feeds: Feeds
    now: datetime
    _boards: dict[tuple[str, date], list[espn.Game]] = field(default_factory=dict)

    def of(self, fixture: ShadowQuestion, deadline: Deadline) -> Resolution | None:
        if self.now < (fixture.question.horizon or fixture.starts_at) + _SETTLING:
            return None
        ask = {espn.SERVICE: self._game, yahoo.SERVICE: self._index}.get(fixture.question.source, self._coin)
        found = ask(fixture, deadline)
        return found or (self._void(fixture) if self.now > fixture.starts_at + GIVE_UP else None)

    def _game(self, fixture: ShadowQuestion, deadline: Deadline) -> Resolution | None:
        if (board := (fixture.subject, fixture.day)) not in self._boards:
            self._boards[board] = self.feeds.espn.board(*board, deadline)
        labels = fixture.question.labels
        game = next((game for game in self._boards[board] if game.id == fixture.game_id), None)
        if not game or {game.home, game.away} != set(labels):
            return None
        if game.doubleheader or game.stage in (espn.Stage.CALLED_OFF, espn.Stage.TIED):
            return self._void(fixture)
        if game.stage is not espn.Stage.WON:
            return None
        # A game that was brought forward may have started before it was forecast.
        return self._decided(fixture, [label == game.winner for label in labels], game.starts_at)

    def _index(self, fixture: ShadowQuestion, deadline: Deadline) -> Resolution | None:
        closes = self.feeds.yahoo.closes(fixture.subject, fixture.day, self.now, deadline)
        if fixture.day not in closes and any(day > fixture.day for day in closes):
            return self._void(fixture)
        return self._against(fixture, closes.get(fixture.day))

    def _coin(self, fixture: ShadowQuestion, deadline: Deadline) -> Resolution | None:
        ends_at = fixture.starts_at + timedelta(days=1)
        return self._against(
            fixture, self.feeds.coinbase.closes(fixture.subject, ends_at, deadline).get(ends_at)
        )

    def _against(self, fixture: ShadowQuestion, close: float | None) -> Resolution | None:
        if close is None:
            return None
        return self._decided(fixture, [close > level for level in fixture.thresholds], fixture.starts_at)

    def _decided(self, fixture: ShadowQuestion, happened: list[bool], started_at: datetime) -> Resolution:
        pairs = zip(fixture.question.labels, happened, strict=True)
        results = {label: Result.YES if yes else Result.NO for label, yes in pairs}
        return Resolution(results, self.now, started_at, fixture.question.source)

    def _void(self, fixture: ShadowQuestion) -> Resolution:
        results = dict.fromkeys(fixture.question.labels, Result.VOID)
        return Resolution(results, self.now, fixture.starts_at, fixture.question.source)
