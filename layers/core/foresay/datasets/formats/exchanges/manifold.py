"""Reads Manifold's binary and multiple-choice markets."""

from typing import Any

from pydantic import Field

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
from foresay.domain.question import MAX_OUTCOMES, Result

_KEYS = {
    "id": "id", "question": "title", "textDescription": "rules", "outcomeType": "type", "answers": "outcomes",
    "shouldAnswersSumToOne": "shape", "closeTime": "close_time", "probability": "price",
    "lastBetTime": "price", "lastUpdatedTime": "price", "isResolved": "resolved_outcome",
    "resolution": "resolved_outcome", "resolutionTime": "resolved_at",
}  # fmt: skip


class _Answer(CamelCaseRecord):
    id: Name | None = None
    text: Text
    probability: OptionalPrice = None
    resolution: Name | None = None


class _Market(CamelCaseRecord):
    id: Name | None = None
    question: Title
    text_description: Prose | None = None
    outcome_type: Name = "BINARY"
    should_answers_sum_to_one: bool | None = None
    answers: list[_Answer] | None = Field(None, max_length=MAX_OUTCOMES)
    probability: OptionalPrice = None
    is_resolved: bool | None = None
    resolution: Name | None = None
    close_time: Time = None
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

    def answer_resolution(self, answer: _Answer) -> str | None:
        """Return an answer's resolution. When one answer is chosen, the market holds its id."""
        if self.resolution and any(each.id == self.resolution for each in self.answers or ()):
            return "YES" if answer.id == self.resolution else "NO"
        return "CANCEL" if self.resolution == "CANCEL" else answer.resolution


def recognises(row: dict[str, Any]) -> bool:
    """Say whether a JSON object is a Manifold market."""
    return "question" in row and ("outcomeType" in row or "isResolved" in row)


def read(row: dict[str, Any]) -> Listing:
    """Read a market."""
    market = _Market.model_validate(row)
    body = {"event_id": market.id, "title": market.question, "rules": market.text_description}
    if market.outcome_type == "BINARY":
        contracts = two_sided(market.contract("Yes", market.probability, market.resolution))
    elif market.outcome_type in ("MULTIPLE_CHOICE", "FREE_RESPONSE"):
        answers = market.answers or ()
        contracts = [
            market.contract(each.text, each.probability, market.answer_resolution(each)) for each in answers
        ]
        body["shape"] = {True: "one_wins", False: "independent", None: None}[market.should_answers_sum_to_one]
    else:
        raise NoOutcomesError(f"type: a {market.outcome_type} question cannot be answered", field="type")
    return Listing("manifold", body, contracts, market.close_time, market.resolution_time, _KEYS)
