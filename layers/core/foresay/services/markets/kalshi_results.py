"""The client for Kalshi's results.

It is kept apart from the prices, so that no code that builds a prompt can read a result.
"""

from dataclasses import dataclass
from typing import Any

from foresay.domain.names import by_label
from foresay.domain.question import Question, Resolution, Result
from foresay.domain.text import content_words, normalize
from foresay.domain.times import Clock, read_time
from foresay.runtime.deadline import Deadline
from foresay.services.http import Http, checking_reply_form
from foresay.services.markets.quotes import get_or_none

SERVICE = "kalshi"
# A market that is only `determined` can still be disputed and amended.
_FINAL = ("finalized", "settled")

Market = dict[str, Any]


@dataclass
class KalshiResults:
    """Reads the results of settled markets from Kalshi."""

    http: Http
    clock: Clock

    def resolution(self, ticker: str, question: Question, deadline: Deadline) -> Resolution | None:
        """Return a question's results, or None until every outcome's market is final.

        An outcome with no market of its name is void.
        """
        labels = question.labels
        sides = by_label(labels, [("yes", True), ("no", False)])
        yes_no = len(labels) == len(sides) == 2
        with checking_reply_form(SERVICE):
            title, markets = self._markets(ticker, yes_no or len(labels) == 1, deadline)
            if yes_no and len(markets) == 1 and normalize(markets[0].get("yes_sub_title") or "") != "no":
                used, yes = markets, _result(markets[0])
                results = {label: yes if sides[label] else yes.opposite for label in labels}
            else:
                named = by_label(labels, [(market.get("yes_sub_title") or "", market) for market in markets])
                used = list(named.values())
                results = {label: _result(named.get(label, {})) for label in labels}
            if not used or any(market.get("status") not in _FINAL for market in used):
                return None
            if not _same_subject(question.title, [title, *(market.get("title") for market in used)]):
                return None
            # The first market to close on yes gives the answer away. Those that close on no may not.
            won = [market for market in used if market["result"] == "yes"]
            closes = [read_time(market["close_time"]).first for market in won or used]
        return Resolution(results, self.clock.now(), min(closes) if won else max(closes), SERVICE)

    def _markets(self, ticker: str, one_market: bool, deadline: Deadline) -> tuple[str | None, list[Market]]:
        """Return the event's title, and the markets under an event's or a market's ticker."""
        found = self._event(ticker, deadline)
        if found:
            return found
        path = f"/markets/{ticker}"
        reply = self._get(path, deadline) or self._get(f"/historical{path}", deadline)
        if not reply:
            return None, []
        market = reply["market"]
        if market.get("status") not in _FINAL:
            return None, [market]
        title, siblings = self._event(market["event_ticker"], deadline) or (None, [market])
        return title, [market] if one_market else siblings

    def _event(self, ticker: str, deadline: Deadline) -> tuple[str | None, list[Market]] | None:
        """Return an event's title and markets, including the long-settled ones that it no longer lists."""
        reply = self._get(f"/events/{ticker}", deadline, with_nested_markets="true")
        if not reply:
            return None
        old = self._get("/historical/markets", deadline, event_ticker=ticker, limit=1000) or {"markets": []}
        markets = [*old["markets"], *(reply["event"].get("markets") or reply.get("markets") or [])]
        return reply["event"].get("title"), list({market["ticker"]: market for market in markets}.values())

    def _get(self, path: str, deadline: Deadline, **params: Any) -> Any:
        url = self.http.url(SERVICE, "https://external-api.kalshi.com", f"/trade-api/v2{path}")
        return get_or_none(self.http, SERVICE, url, deadline, **params)


def _result(market: Market) -> Result:
    """Read a market's result. Anything but yes or no, such as a scalar payout, is void."""
    return Result(market["result"]) if market.get("result") in ("yes", "no") else Result.VOID


def _same_subject(asked: str, titles: list[str | None]) -> bool:
    """Tell whether our question shares at least half its words with one of Kalshi's titles.

    The shorter of the two is the measure. Anyone can post a real ticker with an unrelated question.
    """
    ours, theirs = content_words(asked), [content_words(title) for title in titles if title]
    return not theirs or any(2 * len(ours & words) >= max(1, min(len(ours), len(words))) for words in theirs)
