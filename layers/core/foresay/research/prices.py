"""Looking up the price of a question that came without one."""

from dataclasses import dataclass

from foresay.domain.errors import ServiceError, StoreError
from foresay.domain.forecast import Reason
from foresay.domain.question import Quote
from foresay.domain.records import digest
from foresay.domain.times import iso
from foresay.research.context import Context
from foresay.runtime.deadline import Deadline
from foresay.services.markets.kalshi import Kalshi
from foresay.services.markets.polymarket import Polymarket


@dataclass
class Prices:
    kalshi: Kalshi
    polymarket: Polymarket

    def look_up(self, work: Context, deadline: Deadline) -> Quote | None:
        """A failure gives no price, and is recorded."""
        question, at = work.question, work.cutoff.at
        key = at and f"price#{iso(at)}#{digest(question.market, question.labels)}"
        with work.stage("price"):
            if key and (stored := work.cache.get(Quote, key)):
                return stored
            try:
                quote = self._ask(work, deadline)
            except (ServiceError, StoreError) as error:
                work.degrade(Reason.PRICE_LOOKUP_FAILED, f"the price could not be looked up: {error}")
                return None
            if key:
                work.cache.put(key, quote or Quote({}, at))
        return quote

    def _ask(self, work: Context, deadline: Deadline) -> Quote | None:
        market, asked = work.question.market, (work.question.labels, work.cutoff.at, deadline)
        quote = self.kalshi.quote(market.kalshi, *asked) if market.kalshi else None
        return quote or (self.polymarket.quote(market.polymarket, *asked) if market.polymarket else None)
