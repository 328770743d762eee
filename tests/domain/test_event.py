import pytest

from foresay.domain.errors import InputError
from foresay.domain.event import read_event
from foresay.domain.order_book import OrderBook

CHOICE = {"type": "multiple_choice", "options": ["Red", "Blue"], "resolution_criteria": "Most seats."}


@pytest.mark.parametrize("body", [CHOICE, {"question": CHOICE}])
def test_a_multiple_choice_question_is_read_on_its_options(body):
    question = read_event({"title": "Party?"} | body).question
    assert (question.labels, question.rules, question.shape.kind) == (
        ("Red", "Blue"),
        "Most seats.",
        "one_wins",
    )


@pytest.mark.parametrize(
    ("body", "field"),
    [
        ({"type": "conditional"}, "type"),
        ({"min": 5, "max": 1}, "min"),
        ({"title": "Who will win?"}, "outcomes"),
        ({"type": "multiple_choice"}, "outcomes"),
        ({"mutually_exclusive": True}, "outcomes"),
        ({"outcomes": "Ash, Elm"}, "outcomes"),
        ({"title": "Will it?", "shape": "round"}, "shape"),
        ({"category": "x" * 1_001}, "category"),
        ({"rules": "x" * 200_001}, "rules"),
        ({"sources": [{}] * 501}, "sources"),
        ({"sources": [{"url": "x" * 4_001}]}, "sources.0.url"),
    ],
)
def test_what_cannot_be_answered_is_refused_by_its_field(body, field):
    with pytest.raises(InputError) as raised:
        read_event({"title": "How many?"} | body)
    assert raised.value.field == field


def test_market_stats_hold_bare_prices_or_books():
    stats = {"Ash": 0.7, "Elm": {"yes_bid": 0, "yes_ask": 0.97, "last_price": 0.03}}
    quote = read_event({"title": "Cup", "outcomes": ["Ash", "Elm"], "market_stats": stats}).quote(None)
    assert (quote.prices, quote.books) == ({"Ash": 0.7, "Elm": 0.485}, {"Elm": OrderBook(0, 0.97, 0.03)})
