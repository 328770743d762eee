"""What the planner's and the critic's prompts must say, and what is done with their replies."""

import pytest

from foresay.domain.event import read_event
from foresay.research.queries import dated_query, title_query
from tests.fakes.clock import at
from tests.fakes.models import by_the_schema
from tests.samples import CUTOFF, MATCH, add_clean_pages, story

PANEL = "panel:trials=1"


@pytest.fixture
def proposing(world, keys, ample_time):
    keys("anthropic", "tavily")

    def propose(role, *queries):
        reply = {"queries": [{"query": query, "kind": kind} for query, kind in queries]}
        world.models.answer = lambda asked: reply if asked.role == role else by_the_schema(asked)

    return propose


@pytest.mark.parametrize(("as_of", "today"), [(None, "2026-06-15"), (CUTOFF, CUTOFF)])
def test_every_prompt_carries_the_clocks_date_or_the_cutoff(proposing, forecast, world, clock, as_of, today):
    forecast(MATCH, f"{PANEL},role_play=true", as_of=as_of, clock=clock)

    assert len(world.models.asked) == 3
    for prompt in world.models.prompts():
        assert f"Today's date is {today}" in prompt
        assert ("Nothing after it has happened yet" in prompt) == bool(as_of)
        assert ("2026-06-15" in prompt) == (as_of is None)
        assert "get dropped" not in prompt


@pytest.mark.parametrize(
    ("as_of", "searched"),
    [
        (None, ["Otters vs Kites", "Otters injuries June 2026", "Kites form", "home advantage study"]),
        (
            CUTOFF,
            ["Otters vs Kites 2026", "Otters injuries June 2026", "Kites form 2026", "home advantage study"],
        ),
    ],
)
def test_event_queries_are_dated_and_timeless_ones_are_not(
    proposing, forecast, world, clock, as_of, searched
):
    proposing(
        "planner",
        ("latest Otters injuries", "event"),
        ("Kites form", "event"),
        ("home advantage study 2026", "timeless"),
    )
    forecast(MATCH, PANEL, as_of=as_of, clock=clock)

    assert sorted(world.web.queries) == sorted(searched)
    for role in ("planner", "critic"):
        assert 'Never write "latest"' in world.models.prompts(role)[0]
        assert "Put no year in it" in world.models.prompts(role)[0]


@pytest.mark.parametrize("since", ["30d", "2026-05-16"])
def test_since_is_enforced_and_told_to_the_planner_and_critic(proposing, forecast, world, clock, since):
    world.web.honours_windows = False
    world.web.add("https://old.example/", "STALE", date="2026-05-01")
    add_clean_pages(world.web, 1)
    trace = forecast(MATCH, PANEL, since=since, clock=clock)

    for role in ("planner", "critic"):
        assert "older than 2026-05-16 get dropped" in world.models.prompts(role)[0]
    assert trace.forecast.audit.dropped == {"before_since": 1}
    assert "STALE" not in "".join(world.models.prompts())
    assert world.searches()[0].json["start_date"] == "2026-05-16"


def test_the_critic_orders_one_more_round_and_sees_no_probability(proposing, forecast, world):
    add_clean_pages(world.web, 4)
    world.web.add("https://gap.example/", story("GAPFILLED"), found_by="goalkeeper")
    proposing("critic", ("Otters goalkeeper", "event"))
    trace = forecast(MATCH | {"crowd": {"Otters": 0.637}}, f"{PANEL},sources=4")

    (critic,) = world.models.prompts("critic")
    assert "CLEAN0" in critic
    assert "0.637" not in critic
    assert [asked.role for asked in world.models.asked] == ["planner", "critic", "trial"]
    assert "GAPFILLED" in world.models.prompts("trial")[0]
    assert trace.forecast.audit.kept == 4


def test_the_critic_is_skipped_when_time_is_short(proposing, forecast, world, configure):
    configure(FORESAY_DEADLINE_S=10)
    assert forecast(MATCH, PANEL).forecast.status == "ok"
    assert world.models.prompts("critic") == []


def test_a_failed_planner_leaves_the_title_query(proposing, forecast, world):
    world.models.answer = lambda asked: "No." if asked.role == "planner" else by_the_schema(asked)
    add_clean_pages(world.web, 1)
    made = forecast(MATCH, PANEL).forecast

    assert (world.web.queries, made.reasons, made.audit.kept) == (["Otters vs Kites"], ("planner_failed",), 1)


@pytest.mark.parametrize(
    ("title", "outcomes", "query"),
    [
        ("Who will win the seat?", ["Ada Lund", "Ben Roe"], "Who will win the seat? Ada Lund Ben Roe"),
        ("Otters vs Kites", ["Otters", "Kites", "Tie"], "Otters vs Kites"),
        ("Who will win the cup?", [f"Team {n}" for n in range(30)], "Who will win the cup?"),
        ("Inflation?", ["Above 2%", "Above 3%"], "Inflation?"),
        ("word " * 200, None, " ".join(["word"] * 46)),
    ],
)
def test_outcomes_join_the_query_only_when_they_add_names(title, outcomes, query):
    assert title_query(read_event({"title": title, "outcomes": outcomes}).question) == query


@pytest.mark.parametrize(
    ("query", "sent"),
    [
        ("Russell 2000 close", "Russell 2000 close 2026"),
        ("current polls next week", "polls June 2026"),
        ("Today Show ratings", "Today Show ratings 2026"),
        ("current account deficit 2025", "current account deficit 2025"),
    ],
)
def test_an_event_query_is_dated_without_losing_a_name(query, sent):
    assert dated_query(query, at(CUTOFF), replay=True) == sent
