from html.parser import HTMLParser

import pytest
from hypothesis import given
from hypothesis import strategies as st
from jinja2 import DictLoader

from foresay.domain import records
from foresay.domain.cutoff import Policy
from foresay.domain.evidence import Audit, Tier
from foresay.domain.forecast import Forecast
from foresay.scoring import figures
from foresay.scoring.graded import Graded
from foresay.scoring.grading import grade
from foresay.scoring.humans import against_humans
from foresay.scoring.report import Entrant, Report, build_report, environment, render_report
from tests.scoring.builders import NOW, case, make_forecast, side

HOSTILE = "\"'><script>alert(1)</script><img src=x onerror=alert(1)>{{ 7 * 7 }}"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = [], [], ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes += attrs

    def handle_data(self, data):
        if self.tags[-1:] != ["style"]:
            self.text += data


def page_of(*entrants):
    return Page(render_report(build_report("A run", entrants, status="complete", created_at=NOW)))


@pytest.fixture(scope="module")
def hostile():
    """A report with every section, and markup in every piece of text."""
    labels = (HOSTILE, "other")
    about = {"labels": labels, "title": HOSTILE, "category": HOSTILE, "prices": {HOSTILE: 0.5}, "quoted": NOW}
    cases = [case(f"{HOSTILE}{n}", HOSTILE, **about) for n in range(3)]
    extra = {"trace_id": HOSTILE, "audit": Audit(1, {HOSTILE: 1}, 2, 1), "evidence_urls": (HOSTILE,)}

    def forecasts(p):
        return [Forecast(each.question.id, {HOSTILE: p}, as_of=NOW, **extra) for each in cases]

    entrants = [
        Entrant(HOSTILE + policy, grade(forecasts(p), cases), 1, 1, [HOSTILE + policy], policy, "g")
        for policy, p in ((Policy.STRICT, 0.2), (Policy.HINDSIGHT, 0.9))
    ]
    humans = against_humans(entrants[0].graded, {HOSTILE: forecasts(0.5)})
    return build_report(HOSTILE, entrants, status=HOSTILE, warnings=[HOSTILE], created_at=NOW, humans=humans)


def test_text_stays_text_and_nothing_is_fetched(hostile):
    html = render_report(hostile)
    page = Page(html)
    assert HOSTILE in page.text
    assert page.tags.count("h2") == 13
    assert {"script", "img", "link", "a"}.isdisjoint(page.tags)
    assert {"style", "src", "href", "onerror"}.isdisjoint(name for name, _ in page.attributes)
    assert not any(text in html for text in ("url(", "@import", "&lt;code&gt;"))


def test_a_stored_report_renders_the_same(hostile):
    assert render_report(records.decode(Report, records.encode(hostile))) == render_report(hostile)


def test_another_page_can_use_the_sections_with_links_to_traces(hostile):
    source = '{% from "scoring/sections.html" import body %}{{ body(report, "/traces/") }}'
    page = Page(environment(DictLoader({"run.html": source})).get_template("run.html").render(report=hostile))
    assert "style" not in page.tags
    assert {value for name, value in page.attributes if name == "href"} == {
        "/traces/" + figures.segment(HOSTILE)
    }
    assert not set("/?#<\"'") & set(figures.segment(HOSTILE))


def test_the_headline_names_its_rule_tier_and_cost():
    text = page_of(Entrant("v", side([0.5, 0.7], tier=Tier.DATED, cost_micros=600_000))).text
    for expected in ("0.1700", "Brier, arena rule", "loose_evidence", "dated", "$1.20", "no market prices"):
        assert expected in text


def test_a_truncated_grid_says_so():
    assert "The 200 hardest of 201 events" in page_of(Entrant("v", side([0.5] * 201))).text


@pytest.mark.parametrize(
    "sides",
    [
        [],
        [Graded()],
        [Graded(), side([0.5, 0.7], price=0.5)],
        [side([1.0], price=1.0), side([1.0], price=1.0)],
        [grade([Forecast("q0", {}, p_yes=0.2)], {"q0": True, "q1": False}), side([0.5, 0.7], price=0.5)],
        [
            grade([make_forecast("q", 0.2)], [case("q", "No", void=["Yes"])]),
            grade([make_forecast("q", 0.2)], {"q": True}),
        ],
    ],
)
def test_reports_with_little_data_show_no_placeholder_values(sides):
    policies = [Policy.STRICT, Policy.DATED]
    page = page_of(
        *(Entrant(f"v{n}", each, policy=policies[n], policy_group="g") for n, each in enumerate(sides))
    )
    shown = page.text + str(page.attributes).replace("'open', None", "")
    assert "Market" in shown
    assert not any(word in shown for word in ("None", "nan", "inf%"))


@given(st.lists(st.floats(-500, 500), max_size=4))
def test_an_axis_holds_zero_and_every_value(values):
    scale = figures.axis(values)
    assert 2 <= len(scale.ticks) <= 7
    assert all(0 <= float(scale.at(value).rstrip("%")) <= 100 for value in [0, *values])


def test_rounding_does_not_overstate_a_number():
    assert [figures.percent(share) for share in (0.997, 1, 0.5, None)] == ["99.7%", "100%", "50%", "–"]
    assert [figures.percent(share) for share in (0.005, 0.995)] == ["0.5%", "99.5%"]
    assert [figures.signed(value) for value in (-1e-9, 0.05, -0.05)] == ["0.0000", "+0.0500", "−0.0500"]
