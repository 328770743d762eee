"""Tests that each warning has a code and fields, wherever it is shown and after it has been stored."""

import json
import shutil
from pathlib import Path

import foresay as api
from foresay.backtest.score import stored_report
from foresay.domain.errors import notice
from foresay.domain.records import decode, encode
from foresay.live.job_report import JobReport

TABLE = """id,title,as_of_date,resolved_outcome,colour
a,Will it snow?,2026-03-01,Yes,red
b,Will it hail?,2026-03-01,No,blue
c,Will it rain?,2026-03-01,,green
"""
UNREAD = {"code": "unread", "count": 1, "examples": ["colour"]}
LEFT_OUT = {"code": "open_left_out", "count": 1, "of": 3}


def test_a_runs_warnings_have_their_codes_in_every_result(foresay):
    Path("past.csv").write_text(TABLE)
    assert foresay("datasets", "add", "past.csv").ok["warning_codes"] == [UNREAD]
    assert api.estimate("past", "market")["warning_codes"] == [UNREAD, LEFT_OUT]
    made = foresay("replay", "past", "--variant", "market", "--variant", "baseline", "--run-id", "r").ok

    for scores in (made["variants"]["market"], api.load_run("r").scores["market"], api.score("r:market")):
        assert scores["warning_codes"] == [UNREAD, LEFT_OUT]
        assert scores["warnings"][0] == "columns that are not read: colour"
    compared = foresay("compare", "r:market", "r:baseline").ok
    assert compared["warning_codes"] == [each | {"about": "A and B"} for each in (UNREAD, LEFT_OUT)]


def test_a_forecaster_can_give_its_warning_a_code(foresay):
    def forecast(question, ctx):
        ctx.warn("the feed is a day old", "stale_feed")
        ctx.warn("nothing else")
        ctx.degrade("search_failed", "the search timed out")
        return {"Yes": 0.6}

    Path("past.csv").write_text(TABLE)
    trace_id = api.replay("past.csv", forecast, limit=1).rows()[0]["trace_id"]
    trace = foresay("traces", "show", trace_id).ok
    assert [each["code"] for each in trace["warning_codes"]] == ["stale_feed", "forecaster", "search_failed"]
    assert trace["warnings"] == ["the feed is a day old", "nothing else", "the search timed out"]


def test_a_warning_of_the_first_release_keeps_its_text(home, make_app):
    shutil.copytree(Path(__file__).parent.parent / "stored" / "format-1", home)
    reports = {path.parent.name: json.loads(path.read_text()) for path in home.glob("runs/*/report.json")}
    run_id, texts = next((name, each["warnings"]) for name, each in reports.items() if each["warnings"])

    report = stored_report(run_id, make_app().runs)
    assert list(report.warnings) == texts
    assert list(report.warning_codes) == [{"code": "unrecorded"}] * len(texts)


def test_a_log_counts_the_rows_that_it_leaves_out(foresay):
    unanswerable = "".join(f"Who wins {race}?,0.5,Ann,free_response\n" for race in "ABC")
    Path("log.csv").write_text(
        f"question,probability,result,type\nWill it snow?,0.6,Yes,binary\n{unanswerable}"
    )
    codes = foresay("datasets", "add", "log.csv").ok["warning_codes"]
    assert [each["count"] for each in codes if each["code"] == "rows_left_out"] == [3]


def test_a_pass_keeps_its_codes_from_one_step_of_the_stack_to_the_next():
    tally, chunk = JobReport(), JobReport()
    tally.warn(notice("feed_failed", "Yahoo refused"))
    chunk.warn(notice("cap_spent", "lean stopped", variant="lean"))
    tally.merge(decode(JobReport, encode(chunk)))
    assert decode(JobReport, encode(tally)).warning_codes == (
        {"code": "feed_failed"},
        {"code": "cap_spent", "variant": "lean"},
    )
