"""Keeps spending under its caps. Amounts are whole micro-dollars.

A scope's `total` is what it has spent plus what calls in flight have reserved (`held`). A reservation
that outlives its deadline stays in the total: the call may have been billed.

A promise keeps room for a forecast to finish. It is not spending, and it only holds back other promises.
"""

import uuid
from collections.abc import Callable, Collection
from dataclasses import dataclass

from foresay.domain.errors import CapSpent
from foresay.domain.forecast import MICROS_PER_USD
from foresay.domain.times import Clock
from foresay.storage.protocols import Add, Change, Delete, Put, Row, Table

_SPEND, _HOLDS = "spend", "holds"
_PROMISED, _PROMISES = "promised", "promises"
# No call may take this long, so a reservation that lasts longer is a batch's.
_BATCH_S = 2 * 24 * 3600


@dataclass(frozen=True, slots=True)
class Budget:
    """A spending cap in micro-dollars, such as one run's or one month's."""

    key: str
    cap: int
    setting: str
    """The setting or flag that a user changes to raise the cap."""


@dataclass(frozen=True, slots=True)
class Balance:
    """The micro-dollars that a budget has spent, and those reserved for calls still in flight."""

    spent: int
    held: int


@dataclass(frozen=True, slots=True)
class Reservation:
    """Money set aside for one paid call until its real cost is known, or promised to one forecast."""

    key: str
    scopes: tuple[str, ...]
    micros: int


def micros(usd: float) -> int:
    """Convert dollars to whole micro-dollars."""
    return round(usd * MICROS_PER_USD)


class Ledger:
    """Enforces spending caps by reserving money before each paid call and settling afterwards."""

    def __init__(self, table: Table, clock: Clock, monthly_cap: int) -> None:
        self._table = table
        self._clock = clock
        self._monthly_cap = monthly_cap

    def month(self) -> Budget:
        """Return this month's budget, which every paid call also counts against."""
        return Budget(f"month/{self._clock.now():%Y-%m}", self._monthly_cap, "FORESAY_MONTHLY_USD")

    def day(self, name: str, cap: int, setting: str) -> Budget:
        """Return today's budget for the activity called `name`."""
        return Budget(f"{name}/{self._clock.now():%Y-%m-%d}", cap, setting)

    def balance(self, scope: Budget) -> Balance:
        """Return what a budget has spent and reserved so far. An overdue reservation counts as spent."""
        row = self._table.get(_SPEND, scope.key) or Row(scope.key, {})
        held = row.number("held")
        if held:
            overdue = sum(hold.micros for hold in self._overdue(_HOLDS) if scope.key in hold.scopes)
            held = max(0, held - overdue)
        return Balance(row.number("total") - held, held)

    def unreserved(self, scope: Budget) -> int:
        """Return how much could be reserved now from a budget and from this month's."""
        balances = [(each.cap, self.balance(each)) for each in (scope, self.month())]
        return min(cap - balance.spent - balance.held for cap, balance in balances)

    def reserve(
        self,
        scope: Budget,
        amount: int,
        seconds: float,
        along_with: Callable[[Reservation], Change] | None = None,
    ) -> Reservation | None:
        """Reserve `amount` from a budget and from this month's, for a call that ends within `seconds`.

        Returns None if the money is tied up in other calls, so that trying again may succeed. Raises
        `CapSpent` if spending and open batches leave no room. `along_with` gives a change that is made in the
        same write.
        """
        scopes = (scope, self.month())
        key = f"{self._stamp(seconds)}/{uuid.uuid4().hex}"
        reservation = Reservation(key, (scope.key, scopes[1].key), amount)
        debits = [Add(_SPEND, s.key, {"total": amount, "held": amount}, ("total", s.cap)) for s in scopes]
        record = Put(_HOLDS, key, {"scope": scope.key, "month": scopes[1].key, "micros": amount})
        if self._table.write(*debits, record, *([along_with(reservation)] if along_with else [])):
            return reservation
        self.expire_holds()
        for each in scopes:
            self._room(each, amount, "a call")
        return None

    def settle(self, hold: Reservation, cost: int) -> None:
        """Replace a reservation with the call's real cost. Settling it again has no effect."""
        amounts = {"total": cost - hold.micros, "held": -hold.micros}
        credits = [Add(_SPEND, scope, amounts) for scope in hold.scopes]
        self._table.write(Delete(_HOLDS, hold.key, if_present=True), *credits)

    def expire_holds(self) -> None:
        """Count each overdue reservation as spent in full, since its call may have been billed."""
        for hold in self._overdue(_HOLDS):
            self.settle(hold, hold.micros)

    def promise(self, scope: Budget, amount: int, least: int, seconds: float) -> Reservation | None:
        """Keep `amount` of room, or all that is left, for a forecast that ends within `seconds`.

        Returns None if the room is promised to others. Raises `CapSpent` if less than `least` is unspent.
        """
        for overdue in self._overdue(_PROMISES):
            self.release(overdue)
        scopes = (scope, self.month())
        rooms = {each.key: self._room(each, least, "a forecast") for each in scopes}
        amount = min(amount, *rooms.values())
        key = f"{self._stamp(seconds)}/{uuid.uuid4().hex}"
        debits = [Add(_PROMISED, name, {"micros": amount}, ("micros", room)) for name, room in rooms.items()]
        record = Put(_PROMISES, key, {"scope": scope.key, "month": scopes[1].key, "micros": amount})
        # Reading first spares the table a write from each waiting forecast.
        fits = all(self._promised(name) + amount <= room for name, room in rooms.items())
        if fits and self._table.write(*debits, record):
            return Reservation(key, tuple(rooms), amount)
        return None

    def release(self, promise: Reservation) -> None:
        """Give back the room that was promised to a forecast. Releasing it again has no effect."""
        credits = [Add(_PROMISED, scope, {"micros": -promise.micros}) for scope in promise.scopes]
        self._table.write(Delete(_PROMISES, promise.key, if_present=True), *credits)

    def close_out(self, scope: Budget, keep: Collection[Reservation] = ()) -> None:
        """Count a budget's open reservations as spent, except those in `keep`.

        The room that was promised to its unfinished forecasts is given back.
        """
        for hold in map(_reservation, self._table.rows(_HOLDS)):
            if scope.key in hold.scopes and hold not in keep:
                self.settle(hold, hold.micros)
        for promise in map(_reservation, self._table.rows(_PROMISES)):
            if scope.key in promise.scopes:
                self.release(promise)

    def _room(self, scope: Budget, least: int, what: str) -> int:
        """Return what a budget has not spent, or raise `CapSpent` if that is less than `least`.

        Open batches count against `least` too: nothing may be left to collect them, so a wait might not end.
        """
        balance = self.balance(scope)
        room = scope.cap - balance.spent
        batches = self._batches(scope) if least > room - balance.held and balance.held else []
        in_batches = sum(batch.micros for batch in batches)
        if least > room - in_batches:
            taken = f"${balance.spent / MICROS_PER_USD:.3f} is spent"
            if batches:
                owners = ", ".join(sorted({batch.scopes[0] for batch in batches}))
                taken += (
                    f", and open batches hold ${in_batches / MICROS_PER_USD:.3f} until {owners} collects or"
                    " cancels them"
                )
            raise CapSpent(
                f"the cap of ${scope.cap / MICROS_PER_USD:g} on {scope.key} has no room for {what} that may"
                f" cost ${least / MICROS_PER_USD:.3f} ({taken}); raise {scope.setting}",
                setting=scope.setting,
            )
        return room

    def _batches(self, scope: Budget) -> list[Reservation]:
        holds = map(_reservation, self._table.rows(_HOLDS, after=self._stamp(_BATCH_S)))
        return [hold for hold in holds if scope.key in hold.scopes]

    def _promised(self, scope_key: str) -> int:
        row = self._table.get(_PROMISED, scope_key)
        return row.number("micros") if row else 0

    def _overdue(self, partition: str) -> list[Reservation]:
        rows = self._table.rows(partition, after=self._stamp(0), descending=True)
        return [_reservation(row) for row in rows]

    def _stamp(self, seconds_ahead: float) -> str:
        """Return a time as text that sorts in order, so that overdue reservations can be found by key."""
        return f"{self._clock.now().timestamp() + seconds_ahead:015.3f}"


def _reservation(row: Row) -> Reservation:
    return Reservation(row.key, (row.text("scope"), row.text("month")), row.number("micros"))
