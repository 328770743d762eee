"""What a forecast is given before it asks for anything: the price, a prior and supplied sources."""

import threading
from concurrent.futures import Future
from functools import cached_property

from foresay.domain.errors import FatalError, InputError, OutOfTime, StoreError, notice
from foresay.domain.evidence import Evidence, Rejection
from foresay.domain.forecast import Reason
from foresay.domain.question import MarketIds, Quote, SeriesPrior, Supplied
from foresay.research import gate
from foresay.research.attempt import Attempt
from foresay.research.base_rates import SeriesPriors
from foresay.research.clients import GetClients
from foresay.runtime.threads import spawn

_PRICE_SHARE = 0.25
_WRAP_UP_S = 0.25


class Given:
    """Passes what came with a question through the gate.

    A missing price is looked up in the background, in at most a quarter of the deadline.
    """

    def __init__(
        self, supplied: Supplied, attempt: Attempt, clients: GetClients, priors: SeriesPriors
    ) -> None:
        self.supplied = supplied
        self._attempt = attempt
        self._lock = threading.Lock()
        self._lookup: Future[Quote | None] | None = None
        self.base_rate: Evidence | None = None
        """The series prior if a rule fits the question, else the rate of similar questions."""
        prior = self._series_prior(priors)
        if prior:
            self.base_rate = self._admitted(gate.admit_series_prior(prior, attempt.cutoff, attempt.now))
        elif supplied.base_rate:
            self.base_rate = self._admitted(
                gate.admit_base_rate(supplied.base_rate, attempt.cutoff, attempt.now)
            )
        self._price = self._admitted_price(supplied.quote)

        books_were_empty = supplied.quote is not None and not supplied.quote.prices
        can_look_up = attempt.variant.price_lookup and attempt.question.market != MarketIds()
        if can_look_up and not self._price and not books_were_empty:
            seconds = attempt.deadline.remaining * _PRICE_SHARE
            self._lookup = spawn(clients().prices.look_up, attempt.within(seconds))
            self._lookup_deadline = attempt.deadline.within(seconds + _WRAP_UP_S)

    @property
    def price(self) -> Evidence | None:
        """Return the price, waiting for its lookup if there is one."""
        with self._lock:
            if self._lookup:
                self._price = self._admitted_price(self._looked_up(self._lookup))
                self._lookup = None
            return self._price

    @cached_property
    def sources(self) -> list[Evidence]:
        """Return the supplied sources that pass the gate."""
        attempt = self._attempt
        verdicts = (
            gate.admit_source(each, attempt.cutoff, attempt.now) for each in self.supplied.sources or ()
        )
        return list(filter(None, map(self._admitted, verdicts)))

    @cached_property
    def history(self) -> Evidence | None:
        """Return the past values that came with the question, if they pass the gate."""
        attempt, past = self._attempt, self.supplied.history
        if not past:
            return None
        return self._admitted(gate.admit_history(past, attempt.cutoff, attempt.now))

    def _series_prior(self, priors: SeriesPriors) -> SeriesPrior | None:
        attempt = self._attempt
        try:
            return priors.prior(attempt.question, attempt.cutoff, attempt.today)
        except (InputError, StoreError) as error:
            if not attempt.control.always_answer:
                raise
            attempt.log.warn(notice("priors_unread", f"only the built-in priors were used: {error}"))
            return SeriesPriors().prior(attempt.question, attempt.cutoff, attempt.today)

    def _looked_up(self, lookup: Future[Quote | None]) -> Quote | None:
        try:
            return self._lookup_deadline.result(lookup, "the price lookup")
        except OutOfTime as error:
            self._attempt.log.degrade(Reason.PRICE_LOOKUP_FAILED, str(error))
        except FatalError:
            pass  # The attempt has recorded it.
        return None

    def _admitted_price(self, quote: Quote | None) -> Evidence | None:
        if not (quote and quote.prices):
            return None
        price = self._admitted(gate.admit_quote(quote, self._attempt.cutoff, self._attempt.now))
        if not price:
            self._attempt.log.warn(
                notice("price_dropped", "the price was dropped: it cannot be shown to precede the cutoff")
            )
        return price

    def _admitted(self, verdict: Evidence | Rejection) -> Evidence | None:
        if isinstance(verdict, Rejection):
            self._attempt.log.rejections.append(verdict)
            return None
        return verdict
