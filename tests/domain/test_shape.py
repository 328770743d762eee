import pytest
from hypothesis import given
from hypothesis import strategies as st

from foresay.datasets.reading import read_dataset
from foresay.domain.errors import InputError
from foresay.domain.labels import bucket_order
from foresay.domain.names import first_outcome
from foresay.domain.order_book import OrderBook
from foresay.domain.question import Result
from foresay.domain.shape import (
    Basis,
    Shape,
    ShapeKind,
    infer_shape,
    inferred_again,
    read_shape,
    shared_belief,
)

ONE, AT_MOST, LADDER, FREE = ShapeKind
ABC = ["A", "B", "C"]


@pytest.mark.parametrize(
    ("labels", "easiest_first"),
    [
        (["Above 3%", "Above 4%"], (0, 1)),
        (["Above 5", "Above 4", "Above 3"], (2, 1, 0)),
        (["Below 3%", "Below 4%", "Below 5%"], (2, 1, 0)),
        (["Above -0.1%", "Above -0.0%", "Above 0.1%"], (0, 1, 2)),
        (["More than 1 million", "More than 900,000"], (1, 0)),
        (["$1.2B or above", "$900M or above"], (1, 0)),
        (["10+ goals", "1+ goal", "2+ goals"], (1, 2, 0)),
        (["Before May", "Before June"], (1, 0)),
        (["Before Dec 1, 2026", "Before Feb 1, 2027", "Before 2028"], (2, 1, 0)),
        (["Before July", "Before October", "Before 2027"], (2, 1, 0)),
        (["By March 31", "By 15 March"], (0, 1)),
        (["Before March", "Before June", "Before 2027", "Before 2028"], (3, 2, 1, 0)),
        (["Before Q2 2027", "Before Q3 2027"], (1, 0)),
        (["By end of March", "By end of June"], (1, 0)),
        (["Above 1 inch", "Above 2 inches"], (0, 1)),
        (["Above 2,5%", "Above 3%"], (0, 1)),
        (["No more than 3", "No more than 5"], (1, 0)),
        (["Does not exceed 3%", "Does not exceed 5%"], (1, 0)),
        (["Never below 3%", "Never below 5%"], (0, 1)),
        (["Top 5", "Top 10"], (1, 0)),
        (["After May 2026", "After June 2026"], (0, 1)),
    ],
)
def test_ladder_labels_are_ordered_from_easiest_to_hardest(labels, easiest_first):
    for flag in (None, False, True):
        shape = infer_shape("What range will it fall into?", labels, flag)
        assert (shape.kind, shape.order) == (LADDER, easiest_first)


@pytest.mark.parametrize(
    ("title", "labels", "kind"),
    [
        ("Will it rain?", ["No", "yes"], ONE),
        ("Who will win?", ["Ada"], FREE),
        ("Turnout?", ["49 or below", "50 to 59", "60 or above"], ONE),
        ("The high?", ["-2°C or below", "-1°C", "0°C or higher"], ONE),
        ("Turnout?", ["50-59", "60-69"], AT_MOST),
        ("Goals?", ["0", "1", "2", "3+"], AT_MOST),
        ("CPI?", ["Exactly 2.0%", "Exactly 2.1%"], AT_MOST),
        ("A ceasefire by...?", ["March 31", "June 30"], LADDER),
        ("Gold above ___ on Friday?", ["5,000", "5,500"], LADDER),
    ],
)
def test_the_logic_of_the_labels_is_certain(title, labels, kind):
    for flag in (None, False):
        shape = infer_shape(title, labels, flag)
        assert (shape.kind, shape.basis) == (kind, Basis.LABELS)


@pytest.mark.parametrize(
    ("title", "labels", "kind"),
    [
        ("Otters at Kites", ["Kites", "Otters"], ONE),
        ("Open: Ash or Elm advances?", ["Ada Ash", "Ben Elm"], ONE),
        ("Ash vs. Elm", ["Ash", "Draw (Ash vs. Elm)", "Elm"], ONE),
        ("Who will win the cup?", ABC, ONE),
        ("Which party will win the seat?", ABC, ONE),
        ("Which film will win Best Original Score?", ABC, ONE),
        ("Who will be the next chair?", ABC, ONE),
        ("Democratic nominee in 2028", ABC, AT_MOST),
        ("Largest company at the end of June?", ABC, AT_MOST),
        ("Rookie of the Year", ABC, AT_MOST),
        ("Top 2 finishers", ABC, AT_MOST),
        ("How many goals will be scored?", ["0", "1", "2"], AT_MOST),
        ("What will it be?", ["Below 50", "Above 60"], AT_MOST),
        ("Who will Ada meet by the end of the year?", ABC, FREE),
        ("Otters vs Kites: team to score", ["Otters", "Kites"], FREE),
        ("Who will win a medal?", ABC, FREE),
        ("Which teams will win this weekend?", ABC, FREE),
        ("What will the champion say?", ABC, FREE),
        ("Who will have a #1 album?", ABC, FREE),
        ("What price will gold hit?", ["$5,000", "$5,500", "$6,000"], FREE),
        ("Which age groups will Ada win?", ["Under 30", "30-64", "65+"], FREE),
        ("Where will they finish?", ["3rd or higher", "5th or higher"], FREE),
        ("When will it open?", ["Before December", "Before February"], FREE),
    ],
)
def test_the_wording_gives_only_a_guess(title, labels, kind):
    shape = infer_shape(title, labels)
    assert (shape.kind, shape.guessed) == (kind, True)


def test_the_caller_comes_before_the_labels_and_the_flag_before_the_wording():
    assert infer_shape("Rain?", ["Yes", "No"], True, FREE) == Shape(FREE, Basis.CALLER)
    assert infer_shape("Rain?", ["Yes", "No"], True) == Shape(ONE, Basis.LABELS)
    assert infer_shape("Who will win?", ABC, True) == Shape(AT_MOST, Basis.FLAG)
    assert infer_shape("Who will win?", ABC, False) == Shape(FREE, Basis.FLAG)
    assert infer_shape("The top five?", list("ABCDEFGH"), False) == Shape(AT_MOST, Basis.WORDING, 5)


@pytest.mark.parametrize(
    ("stored", "labels", "today"),
    [
        (Shape(ONE, Basis.FLAG), ABC, Shape(AT_MOST, Basis.FLAG)),
        (Shape(ONE, Basis.FLAG), ["Under 5", "5 or more"], Shape(ONE, Basis.LABELS)),
        (Shape(FREE, Basis.FLAG), ABC, Shape(FREE, Basis.FLAG)),
        (Shape(ONE, Basis.LABELS), ["A", "Tie", "B"], Shape(ONE, Basis.WORDING)),
        (Shape(FREE, Basis.NOTHING), ABC, Shape(ONE, Basis.WORDING)),
        (Shape(AT_MOST, Basis.CALLER), ABC, Shape(AT_MOST, Basis.CALLER)),
    ],
)
def test_a_stored_shape_is_read_by_todays_rules(stored, labels, today):
    assert inferred_again(stored, "Who will win Best Score?", labels) == today


def test_a_typed_shape_is_read_in_any_case_or_refused():
    assert [read_shape(typed) for typed in ("ONE_WINS", " At most", "one-wins")] == [ONE, AT_MOST, ONE]
    with pytest.raises(InputError, match="'ladder' is not one of one_wins, at_most, independent"):
        read_shape("ladder")


def test_trials_share_the_loosest_of_their_shapes():
    assert shared_belief([ONE, AT_MOST, ONE]) is AT_MOST
    assert shared_belief([FREE, AT_MOST]) is FREE
    assert shared_belief([ONE, None]) is None


def test_ranges_are_ordered_from_the_lowest():
    assert bucket_order(["over 9", "under 5", "5 to 9"]) == (1, 2, 0)
    assert bucket_order(["1 to 6", "5 to 9"]) is None


def test_the_first_outcome_is_yes_or_else_the_first_listed():
    assert [first_outcome(labels) for labels in (["No", "YES"], ["B", "A"], ["No", "Yes", "C"])] == [
        "YES",
        "B",
        "No",
    ]


@pytest.mark.parametrize(
    ("book", "price"),
    [
        (OrderBook(0, 0.97, 0.03), 0.03),
        (OrderBook(0.07, 0.57, 0.1), 0.1),
        (OrderBook(None, 0.97, 0.03, no_ask=1), 0.03),
        (OrderBook(0.3, 0.9, 0.05), 0.3),
        (OrderBook(0, 0.6, 0.95), 0.6),
        (OrderBook(0, 0.97, 0), None),
        (OrderBook(0.4, 0.44, 0.9), None),
        (OrderBook(None, 0.7, 0.1, no_ask=0.35), None),
    ],
)
def test_a_wide_book_is_priced_at_its_last_trade_held_inside_the_book(book, price):
    assert book.better_price == price


@given(
    st.text(max_size=40),
    st.lists(
        st.from_regex(r"(Above |Before |<)?[-$\d., ]{0,9}(May|to 5|%|\+|k)?", fullmatch=True),
        min_size=1,
        max_size=4,
    ),
)
def test_any_labels_give_a_usable_shape(title, labels):
    prior = infer_shape(title, labels).prior(len(labels))
    assert len(prior) == len(labels)
    assert all(0 < p <= 1 for p in prior)


def test_on_real_events_no_result_breaks_the_shape_and_most_are_recognised(shared):
    cases = [
        case
        for name in ("sample-resolved.jsonl", "subset-100.csv")
        for case in read_dataset(shared / "arena" / name).cases
    ]
    ladders, fields = [], []
    for case in cases:
        labels, shape = case.question.labels, case.question.shape
        results = [case.resolution.results[label] for label in labels]
        winners = results.count(Result.YES)
        if shape.kind is LADDER:
            climbed = [results[at] is Result.YES for at in shape.order if results[at] is not Result.VOID]
            assert climbed == sorted(climbed, reverse=True), case.question.title
        elif shape.kind is not FREE:
            assert winners <= shape.winners, case.question.title
            assert shape.kind is AT_MOST or winners or Result.VOID in results, case.question.title
        if len(labels) > 1 and all(any(w in x.lower() for w in ("above", "more", "least")) for x in labels):
            ladders.append(shape.kind is LADDER)
        elif len(labels) >= 3 and winners == 1:
            # This counts against us the independent events that happened to have one winner.
            fields.append(shape.limits_sum)

    assert len(cases) == 126
    assert sum(ladders) == len(ladders) >= 10
    assert sum(fields) / len(fields) >= 0.9


@pytest.mark.parametrize(
    "title",
    [
        "What will gold hit in May?",
        "In what minutes will goals be scored?",
        "Which of these age groups will she win?",
    ],
)
def test_ranges_of_which_several_could_hold_are_only_a_guess(title):
    ranges = ["18-29", "30-44", "45-64"]
    shape = infer_shape(title, ranges)
    assert (shape.guessed, shape.prior(3)) == (True, [1 / 3] * 3)
    assert not infer_shape(title, ranges, mutually_exclusive=True).guessed
    assert not infer_shape("Which of these ranges will gold close in?", ranges).guessed
