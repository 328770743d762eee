"""The spending cap. Amounts are whole micro-dollars.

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
    key: str
    cap: int
    setting: str
    """What a user changes to raise the cap."""


@dataclass(frozen=True, slots=True)
class Balance:
    spent: int
    held: int


@dataclass(frozen=True, slots=True)
class Reservation:
    key: str
    scopes: tuple[str, ...]
    micros: int


def micros(usd: float) -> int:
    return round(usd * MICROS_PER_USD)


class Ledger:
    def __init__(self, table: Table, clock: Clock, monthly_cap: int) -> None:
        self._table = table
        self._clock = clock
        self._monthly_cap = monthly_cap

    def month(self) -> Budget:
        return Budget(f"month/{self._clock.now():%Y-%m}", self._monthly_cap, "FORESAY_MONTHLY_USD")

    def day(self, name: str, cap: int, setting: str) -> Budget:
        return Budget(f"{name}/{self._clock.now():%Y-%m-%d}", cap, setting)

    def balance(self, scope: Budget) -> Balance:
        row = self._table.get(_SPEND, scope.key)
        return Balance(row.number("total") - row.number("held"), row.number("held")) if row else Balance(0, 0)

    def reserve(self, scope: Budget, amount: int, seconds: float) -> Reservation | None:
        """None means that only calls in flight are in the way, so it is worth asking again."""
        scopes = (scope, self.month())
        key = f"{self._stamp(seconds)}/{uuid.uuid4().hex}"
        debits = [Add(_SPEND, s.key, {"total": amount, "held": amount}, ("total", s.cap)) for s in scopes]
        record = Put(_HOLDS, key, {"scope": scope.key, "month": scopes[1].key, "micros": amount})
        if self._table.write(*debits, record):
            return Reservation(key, (scope.key, scopes[1].key), amount)
        self.expire_holds()
        for each in scopes:
            if (spent := self.balance(each).spent) + amount > each.cap:
                raise CapSpent(
                    f"the cap of ${each.cap / MICROS_PER_USD:g} on {each.key} has no room for a call that may"
                    f" cost ${amount / MICROS_PER_USD:.3f} (${spent / MICROS_PER_USD:.3f} is spent);"
                    f" raise {each.setting}"
                )
        return None

    def settle(self, hold: Reservation, cost: int) -> None:
        """Only the first settlement of a hold counts."""
        amounts = {"total": cost - hold.micros, "held": -hold.micros}
        credits = [Add(_SPEND, scope, amounts) for scope in hold.scopes]
        self._table.write(Delete(_HOLDS, hold.key, if_present=True), *credits)

    def expire_holds(self) -> None:
        for row in self._table.rows(_HOLDS, after=self._stamp(0), descending=True):
            hold = Reservation(row.key, (row.text("scope"), row.text("month")), row.number("micros"))
            self.settle(hold, hold.micros)

    def _stamp(self, seconds_ahead: float) -> str:
        return f"{self._clock.now().timestamp() + seconds_ahead:015.3f}"
