"""Keeps spending under its caps. Amounts are whole micro-dollars.

A scope's `total` is what it has spent plus what calls in flight have reserved (`held`). A reservation
that outlives its deadline stays in the total: the call may have been billed.
"""

import uuid
from dataclasses import dataclass

from foresay.domain.errors import CapSpent
from foresay.domain.forecast import MICROS_PER_USD
from foresay.domain.times import Clock
from foresay.storage.protocols import Add, Delete, Put, Table

_SPEND, _HOLDS = "spend", "holds"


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
    """Money set aside for one paid call until its real cost is known."""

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
        """Return what a budget has spent and reserved so far."""
        row = self._table.get(_SPEND, scope.key)
        return Balance(row.number("total") - row.number("held"), row.number("held")) if row else Balance(0, 0)

    def reserve(self, scope: Budget, amount: int, seconds: float) -> Reservation | None:
        """Reserve `amount` from a budget and from this month's, for a call that ends within `seconds`.

        Returns None if the money is tied up in other calls, so that trying again may succeed. Raises
        `CapSpent` if what is already spent leaves no room.
        """
        scopes = (scope, self.month())
        key = f"{self._stamp(seconds)}/{uuid.uuid4().hex}"
        debits = [Add(_SPEND, s.key, {"total": amount, "held": amount}, ("total", s.cap)) for s in scopes]
        record = Put(_HOLDS, key, {"scope": scope.key, "month": scopes[1].key, "micros": amount})
        if self._table.write(*debits, record):
            return Reservation(key, (scope.key, scopes[1].key), amount)
        self.expire_holds()
        for each in scopes:
            spent = self.balance(each).spent
            if spent + amount > each.cap:
                raise CapSpent(
                    f"the cap of ${each.cap / MICROS_PER_USD:g} on {each.key} has no room for a call that may"
                    f" cost ${amount / MICROS_PER_USD:.3f} (${spent / MICROS_PER_USD:.3f} is spent);"
                    f" raise {each.setting}"
                )
        return None

    def settle(self, hold: Reservation, cost: int) -> None:
        """Replace a reservation with the call's real cost. Settling it again has no effect."""
        amounts = {"total": cost - hold.micros, "held": -hold.micros}
        credits = [Add(_SPEND, scope, amounts) for scope in hold.scopes]
        self._table.write(Delete(_HOLDS, hold.key, if_present=True), *credits)

    def expire_holds(self) -> None:
        """Count each overdue reservation as spent in full, since its call may have been billed."""
        for row in self._table.rows(_HOLDS, after=self._stamp(0), descending=True):
            hold = Reservation(row.key, (row.text("scope"), row.text("month")), row.number("micros"))
            self.settle(hold, hold.micros)

    def _stamp(self, seconds_ahead: float) -> str:
        """Return a time as text that sorts in order, so that overdue reservations can be found by key."""
        return f"{self._clock.now().timestamp() + seconds_ahead:015.3f}"
