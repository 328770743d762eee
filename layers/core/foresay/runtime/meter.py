"""Paying for calls. Every attempt reserves its worst-case cost in the ledger before it is sent."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TypeVar

from foresay.domain.errors import ForesayError, KeyRejected, OutOfTime, ServiceError
from foresay.domain.trace import Charge
from foresay.runtime.admission import SETTLING_S, wait_for_room, write_back
from foresay.runtime.breaker import Circuit
from foresay.runtime.deadline import Deadline
from foresay.runtime.retry import retries
from foresay.storage.ledger import Budget, Ledger, Reservation

IN_FLIGHT = "did not finish in time"

T = TypeVar("T")


@dataclass
class _Switch:
    """Closes a meter and all its parts together."""

    lock: threading.Lock = field(default_factory=threading.Lock)
    closed: bool = False


@dataclass
class Meter:
    """Pays for calls from one budget, and records what each attempt cost."""

    ledger: Ledger
    budget: Budget
    circuit: Circuit | None = None
    may_spend: Callable[[], None] = lambda: None
    """Called before each attempt that costs money. It raises to refuse the attempt."""
    service: str = ""
    """The model or search provider whose breaker its calls go through."""
    charges: list[Charge] = field(default_factory=list)
    """Its own attempts that were sent. One still in flight counts at its worst case."""
    spare: int = 0
    """The most by which a reservation of its own has exceeded what the attempt then cost."""
    parts: list["Meter"] = field(default_factory=list)
    _switch: _Switch = field(default_factory=_Switch)

    @property
    def micros(self) -> int:
        """The total so far, with that of its parts, in micro-dollars."""
        return sum(charge.cost_micros for charge in self.charges) + sum(part.micros for part in self.parts)

    def part(self, service: str = "") -> "Meter":
        """Return a meter for one step's calls to a service. Its spending counts toward this one's."""
        part = Meter(self.ledger, self.budget, self.circuit, self.may_spend, service, _switch=self._switch)
        self.parts.append(part)
        return part

    def close(self) -> None:
        """Refuse all further attempts, so that nothing is spent which the trace does not show."""
        with self._switch.lock:
            self._switch.closed = True

    def pay(self, worst: int, call: Callable[[], tuple[T, int]], deadline: Deadline) -> T:
        """Make a paid call, with retries, and return its value.

        `call` makes one attempt and returns its value and its cost. `worst` is the most that one attempt
        can cost. Both are in micro-dollars.
        """
        with self._telling_breaker():
            for attempt in retries(deadline):
                with attempt:
                    value = self._attempt(worst, call, deadline)
        return value

    @contextmanager
    def _telling_breaker(self) -> Iterator[None]:
        """Tell the service's breaker how a call ended, after all its retries, if any of them was sent."""
        circuit = self.circuit if self.service else None
        try:
            yield
        except (ServiceError, KeyRejected) as error:
            if circuit and self.charges:
                circuit.breakers.paid(self.service).failed(circuit.question, error)
            raise
        if circuit:
            circuit.breakers.paid(self.service).succeeded()

    def _attempt(self, worst: int, call: Callable[[], tuple[T, int]], deadline: Deadline) -> T:
        self._check_breakers()
        reservation = self._reserve(worst, deadline) if worst else None
        cost = 0
        try:
            # The wait for room may have been long.
            self._check_breakers()
            deadline.check()
            position = self._begin_charge(worst)
            cost, outcome = worst, "failed"
            try:
                value, cost = call()
                outcome = "answered"
            except ForesayError as error:
                cost, outcome = worst if error.may_be_billed else 0, str(error)
                raise
            finally:
                self.charges[position] = Charge(outcome, cost)
                self.spare = max(self.spare, worst - cost)
        finally:
            if reservation:
                write_back(lambda: self.ledger.settle(reservation, cost), deadline)
        return value

    def _check_breakers(self) -> None:
        if self.circuit:
            self.circuit.check(self.service)

    def _reserve(self, worst: int, deadline: Deadline) -> Reservation:
        self.may_spend()
        return wait_for_room(
            lambda: self.ledger.reserve(self.budget, worst, deadline.remaining + SETTLING_S),
            lambda late: self.ledger.settle(late, 0),
            self.budget,
            deadline,
        )

    def _begin_charge(self, worst: int) -> int:
        with self._switch.lock:
            if self._switch.closed:
                raise OutOfTime("the forecast had ended")
            self.charges.append(Charge(IN_FLIGHT, worst))
            return len(self.charges) - 1
