"""Looking up the price of a question that came without one."""

from dataclasses import dataclass

from foresay.domain.errors import ServiceError, StoreError
from foresay.domain.forecast import Reason
from foresay.domain.question import Quote
from foresay.domain.records import digest
from foresay.research.attempt import Attempt
from foresay.services.markets.kalshi import Kalshi
from foresay.services.markets.polymarket import Polymarket


@dataclass
class Prices:
    """Asks the exchanges for a question's price as it stood at the cutoff."""

    kalshi: Kalshi
    polymarket: Polymarket

    def look_up(self, attempt: Attempt) -> Quote | None:
        """Return the quote, which has no prices if no exchange had any. A failure is recorded as None."""
        identity = digest(attempt.question.market, attempt.question.labels)
        try:
            with attempt.outside_call(), attempt.log.stage("price"):
                return attempt.read_as_of_cutoff(Quote, "price", identity, lambda: self._ask(attempt)).value
        except (ServiceError, StoreError) as error:
            attempt.log.degrade(Reason.PRICE_LOOKUP_FAILED, f"the price could not be looked up: {error}")
            return None

    def _ask(self, attempt: Attempt) -> Quote:
        market, at = attempt.question.market, attempt.cutoff.at
        asked = (attempt.question.labels, at, attempt.deadline)
        quote = self.kalshi.quote(market.kalshi, *asked) if market.kalshi else None
        if not quote and market.polymarket:
            quote = self.polymarket.quote(market.polymarket, *asked)
        return quote or Quote({}, at)
