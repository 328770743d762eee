"""The first half of the pipeline: everything that a forecast may know, through the gate."""

from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import TypeVar

from foresay.domain.errors import FatalError, OutOfTime
from foresay.domain.evidence import Evidence, Rejection
from foresay.domain.forecast import Reason
from foresay.domain.question import MarketIds, Quote, Supplied
from foresay.forecasting.priors import Priors
from foresay.research import gate
from foresay.research.context import Context
from foresay.research.prices import Prices
from foresay.research.researcher import Researcher, from_supplied, needs_search
from foresay.runtime.deadline import Deadline
from foresay.runtime.threads import spawn

# Of the deadline. The trials need the larger part of a short one.
_RESEARCH_SHARE = 0.5
_PRICE_SHARE = 0.25
_WRAP_UP_S = 0.25

T = TypeVar("T")


@dataclass
class Gathered:
    """Filled in as stages finish, so that a fallback can use whatever there is."""

    work: Context
    price: Evidence | None = None
    base_rate: Evidence | None = None
    texts: list[Evidence] = field(default_factory=list)
    rejections: list[Rejection] = field(default_factory=list)

    @property
    def anchors(self) -> Priors:
        return Priors(self.work.question, self.price, self.base_rate)

    def collect(self, supplied: Supplied, researcher: Researcher, prices: Prices, deadline: Deadline) -> None:
        work, variant = self.work, self.work.variant
        if supplied.base_rate:
            self.base_rate = self._admitted(gate.admit_base_rate(supplied.base_rate, work.cutoff, work.now))
        self._take_price(supplied.quote)
        frozen = from_supplied(work, supplied)
        self.texts += frozen.evidence
        self.rejections += frozen.rejections

        unpriced = not self.price and (supplied.quote is None or supplied.quote.prices)
        pricing = searching = None
        if unpriced and variant.price_lookup and work.question.market != MarketIds():
            pricing = self._start(prices.look_up, deadline, _PRICE_SHARE)
        if needs_search(variant, supplied, work.cutoff):
            searching = self._start(researcher.search, deadline, _RESEARCH_SHARE)
        if pricing:
            self._take_price(self._finish(*pricing, Reason.PRICE_LOOKUP_FAILED, "the price lookup"))
        if searching and (found := self._finish(*searching, Reason.SEARCH_FAILED, "the research")):
            known = {evidence.url for evidence in self.texts}
            self.texts += [evidence for evidence in found.evidence if evidence.url not in known]
            self.rejections += found.rejections

    def _start(
        self, stage: Callable[[Context, Deadline], T], deadline: Deadline, share: float
    ) -> tuple[Future[T], Deadline]:
        seconds = deadline.remaining * share
        return spawn(stage, self.work, deadline.within(seconds)), deadline.within(seconds + _WRAP_UP_S)

    def _finish(self, future: Future[T], deadline: Deadline, reason: Reason, what: str) -> T | None:
        try:
            return deadline.result(future, what)
        except OutOfTime as error:
            self.work.degrade(reason, str(error))
        except FatalError as halt:
            self.work.degrade_or_raise(halt)
        return None

    def _take_price(self, quote: Quote | None) -> None:
        if quote and quote.prices:
            self.price = self._admitted(gate.admit_quote(quote, self.work.cutoff, self.work.now))
            if not self.price:
                self.work.warnings.append("the price was dropped: it cannot be shown to precede the cutoff")

    def _admitted(self, verdict: Evidence | Rejection) -> Evidence | None:
        if isinstance(verdict, Rejection):
            self.rejections.append(verdict)
            return None
        return verdict
