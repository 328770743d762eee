"""Finds the result of a shadow question at the source that it was generated from."""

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
    """Looks up the results of shadow questions. It caches scoreboards, so make one for each pass."""

    feeds: Feeds
    now: datetime
    _boards: dict[tuple[str, date], list[espn.Game]] = field(default_factory=dict)

    def resolution(self, shadow: ShadowQuestion, deadline: Deadline) -> Resolution | None:
        """Return the question's result, or None while it is unknown. After 14 days unknown, it is void."""
        if self.now < (shadow.question.horizon or shadow.starts_at) + _SETTLING:
            return None
        lookups = {espn.SERVICE: self._game, yahoo.SERVICE: self._index}
        found = lookups.get(shadow.question.source, self._coin)(shadow, deadline)
        if not found and self.now > shadow.starts_at + GIVE_UP:
            return self._void(shadow)
        return found

    def _game(self, shadow: ShadowQuestion, deadline: Deadline) -> Resolution | None:
        board = (shadow.subject, shadow.day)
        if board not in self._boards:
            self._boards[board] = self.feeds.espn.board(*board, deadline)
        labels = shadow.question.labels
        game = next((game for game in self._boards[board] if game.id == shadow.game_id), None)
        if not game or {game.home, game.away} != set(labels):
            return None
        if game.doubleheader or game.stage in (espn.GameStage.CALLED_OFF, espn.GameStage.TIED):
            return self._void(shadow)
        if game.stage is not espn.GameStage.WON:
            return None
        # A game that was brought forward may have started before it was forecast.
        return self._decided(shadow, [label == game.winner for label in labels], game.starts_at)

    def _index(self, shadow: ShadowQuestion, deadline: Deadline) -> Resolution | None:
        closes = self.feeds.yahoo.closes(shadow.subject, shadow.day, self.now, deadline)
        if shadow.day not in closes and any(day > shadow.day for day in closes):
            return self._void(shadow)
        return self._from_close(shadow, closes.get(shadow.day))

    def _coin(self, shadow: ShadowQuestion, deadline: Deadline) -> Resolution | None:
        ends_at = shadow.starts_at + timedelta(days=1)
        closes = self.feeds.coinbase.closes(shadow.subject, ends_at, deadline)
        return self._from_close(shadow, closes.get(ends_at))

    def _from_close(self, shadow: ShadowQuestion, close: float | None) -> Resolution | None:
        if close is None:
            return None
        return self._decided(shadow, [close > level for level in shadow.thresholds], shadow.starts_at)

    def _decided(self, shadow: ShadowQuestion, happened: list[bool], started_at: datetime) -> Resolution:
        pairs = zip(shadow.question.labels, happened, strict=True)
        results = {label: Result.YES if yes else Result.NO for label, yes in pairs}
        return Resolution(results, self.now, started_at, shadow.question.source)

    def _void(self, shadow: ShadowQuestion) -> Resolution:
        results = dict.fromkeys(shadow.question.labels, Result.VOID)
        return Resolution(results, self.now, shadow.starts_at, shadow.question.source)
