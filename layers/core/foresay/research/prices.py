"""Looking up the price of a question that came without one."""

from dataclasses import dataclass
from functools import partial

from foresay.domain.errors import NotFound, ServiceError, StoreError
from foresay.domain.forecast import Reason
from foresay.domain.question import Quote
from foresay.domain.records import digest
from foresay.research import gate
from foresay.research.attempt import Attempt
from foresay.services.markets.kalshi import Kalshi
from foresay.services.markets.polymarket import Polymarket
from foresay.services.markets.quotes import Lookup

# Raise this when the clients change how they read a market. It is in the key of every stored lookup.
LOOKUP_VERSION = 2
_NEAR_CERTAIN = 0.95


@dataclass
class Prices:
    """Asks the exchanges for a question's price as it stood at the cutoff."""

    kalshi: Kalshi
    polymarket: Polymarket

    def look_up(self, attempt: Attempt) -> Quote | None:
        """Return the quote, or None if there is no price. The trace says if that is because of a failure."""
        log, question = attempt.log, attempt.question
        identity = digest(question.market, question.labels, LOOKUP_VERSION)
        try:
            with attempt.service_call(), log.stage("price"):
                found = attempt.read_as_of_cutoff(Lookup, "price", identity, lambda: self._ask(attempt)).value
        except (ServiceError, StoreError) as error:
            log.degrade(Reason.PRICE_LOOKUP_FAILED, f"the price could not be looked up: {error}")
            return _first_version_quote(attempt)
        closed = gate.screen_market(found.closed_at, attempt.cutoff)
        if closed:
            log.rejections.append(closed)
            log.degrade(
                Reason.MARKET_CLOSED, "the market's own record shows that it had closed by the cutoff"
            )
            return None
        return found.quote or _first_version_quote(attempt)

    def _ask(self, attempt: Attempt) -> Lookup:
        market = attempt.question.market
        asked = (attempt.question.labels, attempt.cutoff.at, attempt.deadline)
        found = Lookup()
        if market.kalshi:
            found = attempt.call_free("kalshi", partial(self.kalshi.look_up, market.kalshi, *asked))
        if found.quote or not market.polymarket or gate.screen_market(found.closed_at, attempt.cutoff):
            return found
        return attempt.call_free("polymarket", partial(self.polymarket.look_up, market.polymarket, *asked))


def _first_version_quote(attempt: Attempt) -> Quote | None:
    """Return the quote that the first version of the lookup stored, for when the exchange now gives none.

    That version did not check that the market was open, so a quote that looks settled is not used.
    """
    if attempt.cutoff.live:
        return None
    identity = digest(attempt.question.market, attempt.question.labels)
    try:
        quote = attempt.read_as_of_cutoff(Quote, "price", identity, lambda: Quote({}, None)).value
    except NotFound:  # Only in a dry run.
        return None
    favourite = max(quote.prices.values(), default=0)
    return quote if 1 - _NEAR_CERTAIN < favourite < _NEAR_CERTAIN else None
