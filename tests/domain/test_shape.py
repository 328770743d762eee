import pytest
from hypothesis import given
from hypothesis import strategies as st

from foresay.datasets.reading import read_dataset
from foresay.domain.question import Result
from foresay.domain.shape import ShapeKind, infer_shape

ONE, AT_MOST, LADDER, FREE = ShapeKind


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
        ("Will it rain?", ["Yes", "No"], ONE),
        ("Will it rain?", ["Yes"], FREE),
        ("Who will win?", ["Ada"], FREE),
        ("Otters at Kites", ["Kites", "Otters"], ONE),
        ("Who will win the cup?", ["A", "B", "C"], ONE),
        ("Which party will win the seat?", ["Red", "Blue"], ONE),
        ("Turnout?", ["49 or below", "50 to 59", "60 or above"], ONE),
        ("What will the high be?", ["70° or below", "71° to 72°", "73° or above"], ONE),
        ("What will it be?", ["Below 50", "Above 60"], AT_MOST),
        ("What will CPI be?", ["Exactly 2.0%", "Exactly 2.1%"], AT_MOST),
        ("Who will the mayor meet?", ["Ada", "Ben"], FREE),
        ("Will Ada or Ben attend?", ["Ada", "Ben"], FREE),
        ("Otters vs Kites: who will score?", ["Otters", "Kites"], FREE),
        ("Otters vs Kites: team to score", ["Otters", "Kites"], FREE),
        ("Will Ada speak at Ben's party?", ["Ada", "Ben"], FREE),
        ("Who will win a medal?", ["A", "B", "C", "D"], FREE),
        ("Which teams will win this weekend?", ["A", "B", "C"], FREE),
        ("Which states will Ada win?", ["A", "B", "C"], FREE),
        ("Who will be on the winner's team?", ["A", "B", "C"], FREE),
        ("What will the champion say?", ["A", "B", "C"], FREE),
        ("Top 2 finishers, including ties", ["A", "B", "C"], FREE),
        ("Otters vs Kites", ["Otters by over 1.5", "Kites by over 2.5"], FREE),
        ("Where will it debut?", ["#3 or higher", "#5 or higher"], FREE),
        ("Where will they finish?", ["3rd or higher", "5th or higher"], FREE),
        ("What price will gold hit?", ["$5,000", "$5,500", "$6,000"], FREE),
        ("Who will be a first round pick?", ["A", "B", "C"], FREE),
        ("Who will be a finalist for MVP?", ["A", "B", "C"], FREE),
        ("What will Ada win at the awards?", ["A", "B", "C"], FREE),
        ("Next meeting: who will dissent?", ["A", "B", "C"], FREE),
        ("Who will have a top 2 song this year?", ["A", "B", "C"], FREE),
        ("Who will have a #1 album?", ["A", "B", "C"], FREE),
        ("How many goals will be scored?", ["0", "1", "2"], AT_MOST),
        ("Democratic nominee in 2028", ["A", "B", "C"], AT_MOST),
        ("Who will Ada meet by the end of the year?", ["A", "B", "C"], FREE),
        ("Who will endorse the Democratic nominee?", ["A", "B", "C"], FREE),
        ("Who will Ada nominate to her cabinet?", ["A", "B", "C"], FREE),
        ("Oscar nominee for Best Picture?", ["A", "B", "C"], FREE),
        ("Largest company at the end of June?", ["A", "B", "C"], AT_MOST),
        ("Top show this week?", ["A", "B", "C"], AT_MOST),
        ("Rookie of the Year", ["A", "B", "C"], AT_MOST),
        ("Ash vs. Elm", ["Ash", "Draw (Ash vs. Elm)", "Elm"], ONE),
        ("The high?", ["-2°C or below", "-1°C", "0°C or higher"], ONE),
        ("A ceasefire by...?", ["March 31", "June 30"], LADDER),
        ("Gold above ___ on Friday?", ["5,000", "5,500"], LADDER),
        ("When will it open?", ["Before December", "Before February"], FREE),
    ],
)
def test_only_what_is_certain_is_inferred(title, labels, kind):
    assert infer_shape(title, labels).kind is kind


def test_the_exclusive_flag_overrules_the_wording():
    assert infer_shape("Pick", ["A", "B", "C"], True).kind is ONE
    assert infer_shape("Who will win?", ["A", "B", "C"], False).kind is FREE
    top = infer_shape("Who will finish in the top five?", list("ABCDEFGH"), False)
    assert (top.kind, top.winners) == (AT_MOST, 5)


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
            fields.append(shape.kind is ONE)

    assert len(cases) == 126
    assert sum(ladders) == len(ladders) >= 10
    assert sum(fields) / len(fields) >= 0.9
