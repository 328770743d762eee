"""Reads Manifold's binary and multiple-choice markets."""

from functools import cached_property
from typing import Any

from foresay.datasets.formats.exchanges.listing import (
    Contract,
    Listing,
    OptionalPrice,
    Time,
    latest,
    two_sided,
)
from foresay.datasets.formats.external import CamelCaseRecord
from foresay.domain.event import Book, Name, NoOutcomesError, Prose, Text, Title
from foresay.domain.names import match_keys
from foresay.domain.question import Result

MARKET_KEYS = {
    "id": "id", "question": "title", "textDescription": "rules", "outcomeType": "type", "answers": "outcomes",
    "shouldAnswersSumToOne": "shape", "closeTime": "close_time", "probability": "price",
    "lastBetTime": "price", "lastUpdatedTime": "price", "isResolved": "resolved_outcome",
    "resolution": "resolved_outcome", "resolutions": "resolved_outcome", "resolutionTime": "resolved_at",
    "createdTime": "open_time",
}  # fmt: skip
_ROUNDING = 1e-6


class _Answer(CamelCaseRecord):
    id: Name | None = None
    number: Name | None = None
    text: Text
    probability: OptionalPrice = None
    prob: OptionalPrice = None
    resolution: Name | None = None

    @property
    def name(self) -> str:
        return self.id or self.number or self.text


class _Market(CamelCaseRecord):
    id: Name | None = None
    question: Title
    text_description: Prose | None = None
    outcome_type: Name = "BINARY"
    should_answers_sum_to_one: bool | None = None
    answers: list[_Answer] | None = None
    probability: OptionalPrice = None
    is_resolved: bool | None = None
    resolution: Name | None = None
    resolutions: dict[Name, float] | None = None
    """The share of the payout that each chosen answer got."""
    created_time: Time = None
    close_time: Time = None
    """It moves to the moment when a market is resolved early, so Manifold has no scheduled close."""
    resolution_time: Time = None
    last_updated_time: Time = None
    last_bet_time: Time = None

    def contract(self, label: str, probability: float | None, resolution: str | None) -> Contract:
        if resolution or self.is_resolved:
            # CANCEL refunds the bets, and MKT pays out a percentage.
            return Contract(
                label, {"YES": Result.YES, "NO": Result.NO}.get((resolution or "").upper(), Result.VOID)
            )
        return Contract(
            label, None, Book(last_price=probability), latest(self.last_updated_time, self.last_bet_time)
        )

    @cached_property
    def chosen(self) -> _Answer | None:
        """The one answer that got the whole payout, if there is one."""
        shares: dict[str, float | None] = dict(self.resolutions or {})
        if not shares and self.resolution == "CHOOSE_MULTIPLE":
            # The API gives each answer's payout as its probability.
            shares = {each.name: each.probability or each.prob for each in self.answers or ()}
        paid = [name for name, share in shares.items() if (share or 0) > _ROUNDING]
        is_single = (
            len(paid) == 1 and self.resolution != "CANCEL" and self.should_answers_sum_to_one is not False
        )
        name = paid[0] if is_single else self.resolution
        return next((each for each in self.answers or () if name and name in (each.name, each.number)), None)

    def answer_resolution(self, answer: _Answer) -> str | None:
        """Return an answer's resolution. When one answer is chosen, the market holds its id or number."""
        if self.chosen:
            return "YES" if answer is self.chosen else "NO"
        return "CANCEL" if self.resolution == "CANCEL" else answer.resolution


def recognises(row: dict[str, Any]) -> bool:
    """Say whether a JSON object is a Manifold market."""
    if "question" not in row or "outcomeType" in row:
        return "question" in row
    # Other people's files have `isResolved` too, beside results and outcomes of their own.
    is_manifolds = not row.get("isResolved") or row.get("resolution") in ("YES", "NO", "MKT", "CANCEL")
    return "isResolved" in row and is_manifolds and not match_keys(row, ["outcomes"], {})


def read(row: dict[str, Any]) -> Listing:
    """Read a market."""
    market = _Market.model_validate(row)
    body = {"event_id": market.id, "title": market.question, "rules": market.text_description}
    if market.outcome_type == "BINARY":
        contracts = two_sided(market.contract("Yes", market.probability, market.resolution))
    elif market.outcome_type in ("MULTIPLE_CHOICE", "FREE_RESPONSE"):
        answers = market.answers or ()
        contracts = [
            market.contract(each.text, each.probability or each.prob, market.answer_resolution(each))
            for each in answers
        ]
        body["shape"] = {True: "one_wins", False: "independent", None: None}[market.should_answers_sum_to_one]
    else:
        raise NoOutcomesError("type", f"a {market.outcome_type} question cannot be answered")
    return Listing(
        "manifold",
        body,
        contracts,
        market.close_time,
        market.resolution_time,
        MARKET_KEYS,
        opened=market.created_time,
        updated=market.last_updated_time,
    )
