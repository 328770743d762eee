"""Packing a study, reproducing it from that file alone, and cleaning up."""

import io
import json
import os
import sys
import zipfile
from dataclasses import replace
from pathlib import Path

import pytest

from tests.fakes.models import KEY, by_the_schema
from tests.samples import add_clean_pages, mixed_events, past_events, write_news

MINE = """
from helper import chance

def forecast(question, ctx):
    news = " ".join(page.text for page in ctx.search(question.title))
    return {"Otters": chance(ctx.generate(f"{news} {question.title}").text)}
"""


def written(events):
    Path("events.json").write_text(json.dumps(events))
    return Path("events.json").resolve()


@pytest.fixture
def elsewhere(foresay, world, monkeypatch, tmp_path):
    """Reproduce study.zip in an empty home with no key and no service, and check that nothing is called."""

    def reproduce(*options):
        with monkeypatch.context() as patched:
            for name in world.environment("anthropic", "openai", "tavily"):
                patched.delenv(name, raising=False)
            patched.setenv("FORESAY_HOME", str(tmp_path / "reviewer"))
            calls = len(world.requests)
            ran = foresay("reproduce", "study.zip", *options)
            assert len(world.requests) == calls
            return ran

    return reproduce


def rewrite(change):
    with zipfile.ZipFile("study.zip") as packed:
        members = {name: packed.read(name) for name in packed.namelist()}
    with zipfile.ZipFile("study.zip", "w", zipfile.ZIP_DEFLATED) as packed:
        for name, data in (members | change(members)).items():
            packed.writestr(name, data)


def test_a_batched_study_with_search_is_the_same_until_a_reply_is_changed(
    foresay, keys, world, elsewhere, tmp_path
):
    keys("anthropic", "tavily")
    add_clean_pages(world.web, 3)
    foresay(
        "replay",
        written(past_events(5)),
        "--variant",
        "lean",
        "--variant",
        "baseline",
        "--batch",
        "--run-id",
        "r",
    ).ok
    made = foresay("runs", "pack", "r", "--out", "study.zip").ok
    assert made["n_replies"] == len(world.models.asked) and "publishers" in made["warnings"][0]
    with zipfile.ZipFile("study.zip") as packed:
        everything = b"".join(map(packed.read, packed.namelist())).decode()
    assert KEY not in everything and str(tmp_path) not in everything

    assert (elsewhere().ok["n_rerun"], (tmp_path / "reviewer").exists()) == (10, False)
    rewrite(
        lambda members: {
            "journal/0.jsonl": members["journal/0.jsonl"].replace(
                b'probability\\": 0.', b'probability\\": 0.1', 1
            )
        }
    )
    changed = elsewhere()
    assert (changed.code, changed.json["same"], changed.json["n_different"]) == (1, False, 1)
    assert changed.json["differences"][0]["id"] == "match-0"


def test_a_users_forecaster_on_a_corpus_runs_only_when_trusted(foresay, keys, world, elsewhere):
    keys("openai")
    Path("mine").mkdir()
    Path("mine/mine.py").write_text(MINE)
    Path("mine/helper.py").write_text("chance = float")
    Path("mine/notes.py").write_text("private = True")
    foresay("corpus", "add", "news", write_news(4)).ok
    replies = iter(["unreadable", *["0.7"] * 9])
    world.models.answer = lambda asked: next(replies)
    order = (
        "replay",
        written(past_events(3)),
        "--variant",
        f"{Path.cwd()}/mine/mine.py:forecast:model=gpt-5.2,search=corpus:news",
        "--run-id",
        "r",
    )
    assert [foresay(*order).json["status"] for _ in range(2)] == ["incomplete", "complete"]

    assert foresay("runs", "pack", "r", "--out", "study.zip").ok["code"] == [
        "code/0/mine.py",
        "code/0/helper.py",
    ]
    Path("mine").rename("gone")
    del sys.modules["helper"]
    assert "--trust-code" in elsewhere().err
    assert elsewhere("--trust-code").ok["n_rerun"] == 3


def test_numbers_failures_and_a_command_are_reproduced_and_imported(
    foresay, keys, world, elsewhere, configure, tmp_path
):
    keys("anthropic")
    world.models.answer = lambda asked: "No." if "game 1" in asked.prompt else by_the_schema(asked)
    world.fail("anthropic", "garbage", times=3)
    Path("bot").mkdir()
    Path("bot/run.sh").write_text("""grep -q outcomes && echo '{"probabilities": {"Otters": 0.4}}'""")
    Path("bot/bot.toml").write_text('command = "sh run.sh"')
    variants = ("--variant", "opus_47:search=none", "--variant", "bot/bot.toml", "--workers", 1)
    scores = foresay("replay", written(mixed_events(8)), *variants, "--run-id", "r").json["variants"]
    foresay("runs", "pack", "r", "--out", "study.zip").ok
    assert elsewhere("--trust-code", "--import").ok["n_rerun"] == 16
    configure(FORESAY_HOME=tmp_path / "reviewer")
    assert (
        foresay("score", "r:opus_47:search=none").json["by_unit"] == scores["opus_47:search=none"]["by_unit"]
    )


def test_a_pack_without_text_is_scored_again_but_not_rerun(foresay, keys, world, elsewhere):
    keys("anthropic", "tavily")
    add_clean_pages(world.web, 3)
    foresay("replay", written(past_events(2)), "--variant", "lean", "--run-id", "r").ok
    assert foresay("runs", "pack", "r", "--out", "study.zip", "--without-text").ok["warnings"] == []
    with zipfile.ZipFile("study.zip") as packed:
        assert not any(
            b"CLEAN" in data or b"model's guess" in data for data in map(packed.read, packed.namelist())
        )
    assert elsewhere().ok["n_rerun"] == 0
    rewrite(
        lambda members: {"answers.json": members["answers.json"].replace(b'"Otters":"yes"', b'"Otters":"no"')}
    )
    assert "its brier is" in elsewhere().json["differences"][0]["what"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda members: {"code/../../evil.py": b""}, "leaves its folder"),
        (lambda members: {"big": bytes(30_000_000)}, "swells past the limit"),
        (
            lambda members: {
                "study.json": members["study.json"].replace(b'"pack_format":1', b'"pack_format":2')
            },
            "upgrade Foresay",
        ),
        (
            lambda members: {
                "run.json": members["run.json"].replace(
                    b'"forecaster":"baseline"', b'"forecaster":"os:system"'
                )
            },
            "--trust-code",
        ),
        (lambda members: {"journal/0.jsonl": b"{"}, "is damaged"),
    ],
)
def test_a_pack_is_outside_input(change, cause, foresay, elsewhere):
    foresay("replay", written(past_events(2)), "--variant", "baseline", "--run-id", "r").ok
    foresay("runs", "pack", "r", "--out", "study.zip").ok
    rewrite(change)
    refused = elsewhere()
    assert (refused.code, cause in refused.err) == (2, True)


@pytest.mark.parametrize("on_a_stack", [False, True])
def test_deleting_and_pruning_keep_what_is_used_or_paid_for(
    on_a_stack, request, foresay, keys, world, monkeypatch
):
    keys("anthropic", "tavily")
    add_clean_pages(world.web, 3)
    where = ()
    if on_a_stack:
        stack = request.getfixturevalue("stack")
        stack.put_secrets(
            "keys", **{name: os.environ[name] for name in ("ANTHROPIC_API_KEY", "TAVILY_API_KEY")}
        )
        where = ("--stack", stack.name)

    def spent(run_id):
        return foresay("replay", written(past_events(2)), "--variant", "lean", "--run-id", run_id, *where).ok[
            "spent_usd"
        ]

    assert spent("a") > 0 == spent("b")
    monkeypatch.setattr(sys, "stdin", io.StringIO("n\ny\n"))
    declined = foresay("runs", "delete", "a", "--replies", *where)
    assert (declined.code, "2 traces" in declined.err, "MB" in declined.err) == (1, True, True)
    assert "paid replies" not in foresay("runs", "delete", "a", "--replies", *where).ok["counts"]
    assert foresay("prune", "--replies", "--yes", *where).ok["counts"] == {}
    assert [run["run_id"] for run in foresay("runs", *where).ok["runs"]] == ["b"]
    assert len(foresay("traces", "list", *where).ok["traces"]) == 2

    foresay("runs", "delete", "b", "--yes", *where).ok
    assert list(foresay("prune", "--yes", *where).ok["counts"]) == ["pages, prices and series"]
    assert spent("c") == 0
    assert foresay("runs", "delete", "c", "--replies", "--yes", *where).ok["counts"]["paid replies"] == len(
        world.models.asked
    )
    assert spent("d") > 0


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda answers: answers.replace(b'"yes"', b'"no"', 1), "its log_score is"),
        (lambda answers: answers[:-40], "answers.json: is damaged"),
    ],
)
def test_results_in_any_order_are_found_and_changed_ones_are_noticed(foresay, elsewhere, change, said):
    foresay("replay", written(past_events(300)), "--variant", "market", "--run-id", "r").ok
    foresay("runs", "pack", "r", "--out", "study.zip").ok

    def backwards(members):
        cases = json.loads(members["answers.json"])["cases"]
        return {"answers.json": json.dumps({"format": 1, "cases": cases[::-1]}, indent=1).encode()}

    rewrite(backwards)
    assert elsewhere().ok["same"]
    rewrite(lambda members: {"answers.json": change(members["answers.json"])})
    ran = elsewhere()
    assert ran.code and said in ran.out


def test_a_run_in_progress_is_not_deleted(foresay, make_app):
    foresay("replay", written(past_events(2)), "--variant", "baseline", "--run-id", "r").ok
    app = make_app()
    app.runs.set_state(replace(app.runs.state("r"), status="running"))
    with app.local_runner._starting("r") as lock, lock:
        assert "in progress" in foresay("runs", "delete", "r", "--yes").err
        assert "in progress" in foresay("prune", "--yes").err


@pytest.mark.parametrize("variable", ["ANTHROPIC_API_KEY", "MY_NEWS_TOKEN"])
def test_a_key_that_a_forecaster_quotes_is_stored_nowhere(variable, foresay, keys, monkeypatch, home):
    keys("anthropic")
    monkeypatch.setenv("MY_NEWS_TOKEN", "news-0123456789abcdef")
    Path("mine.py").write_text(
        f"import os\ndef f(q, ctx):\n    raise OSError('?key=' + os.getenv({variable!r}))"
    )
    ran = foresay("replay", written(past_events(1)), "--variant", "mine.py:f")
    stored = b"".join(path.read_bytes() for path in home.rglob("*") if path.is_file())

    assert "?key=[secret]" in ran.out and os.environ[variable].encode() not in stored


@pytest.mark.parametrize(
    ("forged", "said"),
    [
        (lambda report: report["comparisons"]["market"].update(verdict="promote"), "its verdict is"),
        (lambda report: report["variants"]["market"].update(ece=0.001), "its ece is"),
        (lambda report: report["variants"]["market"].update(doubts={}), "its doubts is"),
    ],
)
def test_a_forged_verdict_or_doubt_is_not_the_same(forged, said, foresay, elsewhere):
    Path("past.csv").write_text("title,actual_close_time,result\nA?,2026-05-01,Yes\nB?,2026-05-01,No\n")
    foresay("replay", "past.csv", "--variant", "baseline", "--variant", "market", "--run-id", "r").ok
    foresay("runs", "pack", "r", "--out", "study.zip").ok
    assert (elsewhere().ok["same"], elsewhere().ok["warnings"]) == (True, [])

    def change(members):
        report = json.loads(members["scores.json"])
        forged(report)
        return {"scores.json": json.dumps(report).encode()}

    rewrite(change)
    assert said in elsewhere().json["differences"][0]["what"]


def test_a_pack_holds_what_the_code_imports_and_names_but_not_its_keys(foresay, elsewhere, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    keys = {"in_code": "sk-0123456789abcdefgh", "in_options": "news-0123456789abcdef"}
    Path("own/prompts").mkdir(parents=True)
    Path("own/prompts/odds.txt").write_text("0.3")
    Path("own/unnamed.txt").write_text("Private notes.")
    Path("own/neighbour.py").write_text(f"API_KEY = {keys['in_code']!r}")
    Path("own/mine.py").write_text(
        "import pathlib, neighbour\n"
        "def f(q, ctx):\n"
        "    return {'Otters': float(next((pathlib.Path(__file__).parent /"
        " 'prompts').iterdir()).read_text())}"
    )
    Path("own/v.toml").write_text(f'forecaster = "mine.py:f"\noptions.news_key = "{keys["in_options"]}"')
    foresay("replay", written(past_events(1)), "--variant", "own/v.toml", "--run-id", "r").ok
    made = foresay("runs", "pack", "r", "--out", "study.zip").ok

    assert sorted(made["code"]) == ["code/0/mine.py", "code/0/neighbour.py", "code/0/prompts/odds.txt"]
    with zipfile.ZipFile("study.zip") as packed:
        everything = b"".join(map(packed.read, packed.namelist())).decode()
    assert not any(key in everything for key in keys.values())
    assert elsewhere("--trust-code").ok["same"]


def test_a_source_that_an_error_quotes_is_not_in_a_pack_without_text(foresay, elsewhere, tmp_path):
    document = {"url": f"file://{tmp_path}/q1.txt", "text": "Otters beat Kites, our analyst says."}
    Path("firm.jsonl").write_text(json.dumps(document | {"observed_at": "2026-01-01"}))
    foresay("corpus", "add", "firm", "firm.jsonl").ok
    Path("mine.py").write_text("def f(q, ctx):\n    return float(ctx.search('Otters')[0].text)")
    foresay("replay", written(past_events(1)), "--variant", "mine.py:f:search=corpus:firm", "--run-id", "r")

    warnings = " ".join(foresay("runs", "pack", "r", "--out", "study.zip").ok["warnings"])
    assert "names a path" in warnings and "the run is incomplete" in warnings
    assert elsewhere("--trust-code").ok["same"]
    foresay("runs", "pack", "r", "--out", "study.zip", "--without-text").ok
    with zipfile.ZipFile("study.zip") as packed:
        assert not [name for name in packed.namelist() if b"our analyst" in packed.read(name)]


def test_a_locked_pack_is_refused_with_the_cause(foresay, elsewhere):
    with zipfile.ZipFile("study.zip", "w") as packed:
        packed.writestr("study.json", "{}")
        packed.getinfo("study.json").flag_bits |= 1

    assert "locked by a password" in elsewhere().json["error"]["message"]


def test_a_file_that_is_opened_by_a_relative_path_is_found_or_named(foresay, elsewhere):
    Path("odds.txt").write_text("0.3")
    Path("mine.py").write_text(
        "def f(q, ctx): return {'Otters': float(open('odds.txt').read())} or '../p.md'"
    )
    foresay("replay", written(past_events(1)), "--variant", "mine.py:f", "--run-id", "r").ok

    assert "names p.md" in foresay("runs", "pack", "r", "--out", "study.zip").err
    Path("odds.txt").unlink()
    assert elsewhere("--trust-code").ok["same"]


def test_a_package_that_the_reviewer_lacks_is_only_scored_again(foresay, elsewhere):
    foresay(
        "replay", written(past_events(2)), "--variant", "market", "--variant", "baseline", "--run-id", "r"
    ).ok
    foresay("runs", "pack", "r", "--out", "study.zip").ok
    theirs = b'"forecaster":"not_installed:f"'
    rewrite(lambda members: {"run.json": members["run.json"].replace(b'"forecaster":"baseline"', theirs)})
    ran = elsewhere("--trust-code", "--import")

    assert (ran.ok["n_forecasts"], ran.ok["n_rerun"]) == (4, 2) and "not rerun" in ran.err


def test_an_imported_run_is_not_packed_again(foresay):
    foresay("replay", written(past_events(1)), "--variant", "market", "--run-id", "r").ok
    foresay("runs", "pack", "r", "--out", "study.zip").ok
    assert foresay("runs", "delete", "r", "--yes").ok and foresay("reproduce", "study.zip", "--import").ok

    assert "share that pack" in foresay("runs", "pack", "r", "--out", "again.zip").err
