import base64
import gzip
import hashlib

import pytest

from foresay.web.console.forms import MAX_UPLOAD_BYTES
from foresay.web.console.uploads import KEPT_FOR_S
from tests.samples import DEMO, past_events
from tests.web.console.driving import (
    BEARER,
    FREE,
    HTML,
    finished,
    jsonl,
    page,
    replayed,
    submit,
    upload,
    words,
)

PAID = {"dataset": "demo", "variants": ["opus_47"], "run_id": "paid", "workers": 1}


@pytest.fixture
def paying(console, api, keys):
    keys("anthropic")
    console.reload()
    upload(api, jsonl(past_events(6)))


def test_from_upload_to_report_through_the_forms(browser, api):
    csrf = page(browser.get("/runs")).forms[0].fields["csrf"]
    address = upload(browser, csrf=csrf).headers["location"]
    assert api.get("/runs").json()["datasets"] == []
    stored = submit(browser, page(browser.get(address)), address)
    assert "demo is stored, with 17 resolved questions" in words(stored)
    estimate = page(submit(browser, page(stored), "/estimate", custom="market:floor=0.1"))
    assert "For 48 forecasts" in estimate.text_content()
    assert api.get("/runs").json()["runs"] == []

    path, again = (submit(browser, estimate, "/runs").url.path for _ in range(2))
    run = finished(api, path.removeprefix("/runs/"))
    assert (again, run["run"]["attempt"]) == (path, 1), "a second click starts nothing"
    assert (run["status"], list(run["scores"])) == ("complete", ["market", "baseline", "market:floor=0.1"])
    assert not page(browser.get(path)).xpath("//meta[@http-equiv='refresh']")

    comparison = page(browser.get("/compare"))
    assert {"Is it better?", "Calibration", "Event by event"} <= set(comparison.xpath("//h2/text()"))
    assert browser.get(comparison.xpath("//table//a/@href")[0]).status_code == 200
    assert api.get("/compare").json()["report"] | {"format": 1} == api.get(f"{path}/report").json()

    report = browser.get(f"{path}/report")
    style = base64.b64encode(hashlib.sha256(page(report).find(".//style").text.encode()).digest()).decode()
    assert f"style-src 'sha256-{style}';" in report.headers["content-security-policy"]


def test_a_rejected_run_form_keeps_what_was_typed(browser, api):
    upload(api)
    refused = page(submit(browser, page(browser.get("/runs")), "/estimate", lead="soon", max_usd="2"), 422)
    assert "Lead before the close: 'soon'" in refused.find_class("alert")[0].text_content()
    assert (refused.forms[1].fields["lead"], refused.forms[1].fields["max_usd"]) == ("soon", "2")


def test_variants_must_be_named_and_a_name_is_not_reused(api):
    upload(api)
    for variants in ([], [{"name": "whole", "method": "market"}]):
        assert api.post("/runs", json=FREE | {"variants": variants}).json()["error"]["field"] == "variants"
    replayed(api, FREE | {"run_id": "one"})
    assert api.post("/runs", json=FREE | {"run_id": "one", "limit": 2}).json()["error"]["field"] == "run_id"


def test_a_dataset_or_variant_name_cannot_read_the_servers_files(api, tmp_path):
    upload(api)
    for name, content in (
        ("mine.toml", "method = 'market'"),
        ("prompt.txt", "Hi"),
        ("past.jsonl", DEMO.read_text()),
    ):
        (tmp_path / name).write_text(content)
    for folder in ("", "../", f"{tmp_path}/"):
        variants = (
            f"{folder}mine.toml",
            f"opus_47:prompt={folder}prompt.txt",
            f"baseline:history={folder}past.jsonl",
        )
        for change in ({"dataset": f"{folder}past.jsonl"}, *({"variants": [each]} for each in variants)):
            for path in ("/estimate", "/runs"):
                assert api.post(path, json=FREE | change | {"allow_contaminated": True}).status_code == 422
        assert api.get("/events", params={"dataset": f"{folder}past.jsonl"}).status_code == 422


def test_an_estimate_needs_no_key_but_a_start_does(api):
    upload(api, jsonl(past_events(6)))
    estimate = api.post("/estimate", json=PAID | {"max_usd": 0.01}).json()
    assert estimate["estimate_usd"] > 0.01 and "exceeds the cap" in estimate["warnings"][0]
    assert "ANTHROPIC_API_KEY" in api.post("/runs", json=PAID).json()["error"]["message"]


def test_stopping_and_resuming(paying, api, browser, world, held_calls):
    api.post("/runs", json=PAID)
    assert held_calls.asked.wait(20)
    running = page(browser.get("/runs/paid"))
    assert running.xpath("//meta[@http-equiv='refresh']") and not running.xpath("//input[@type!='hidden']")
    for still in ("/runs/paid?watch=false", "/runs"):
        assert not page(browser.get(still)).xpath("//meta[@http-equiv='refresh']")
    assert "already running" in api.post("/runs/paid/resume").json()["error"]["message"]
    assert "stopping" in words(submit(browser, running, "/runs/paid/stop"))
    world.models.latency = 0.4
    held_calls.release.set()
    stopped = finished(api, "paid")
    assert stopped["status"] == "incomplete" and "it was stopped" in stopped["note"]

    world.models.latency = 0
    submit(browser, page(browser.get("/runs/paid")), "/runs/paid/resume")
    assert finished(api, "paid")["status"] == "complete"
    assert len(world.models.asked) == 6


def test_a_run_that_reached_its_cap_resumes_under_a_higher_one(paying, api):
    assert replayed(api, PAID | {"max_usd": 0.001})["status"] == "incomplete"
    assert api.post("/runs/paid/resume", json={"max_usd": -1}).json()["error"]["field"] == "max_usd"
    assert api.post("/runs/paid/resume", json={"max_usd": 3}).status_code == 202
    run = finished(api, "paid")
    assert run["status"] == "complete" and 0 < run["spent_usd"] < 3


def test_scores_on_different_questions_are_marked(paying, api, browser):
    replayed(api, PAID | {"variants": ["market", "opus_47"], "max_usd": 0.12})
    assert "only their paired comparison is like for like" in words(browser.get("/compare"))
    api.post("/runs/paid/resume", json={"max_usd": 3})
    finished(api, "paid")
    assert "like for like" not in words(browser.get("/compare"))


def test_a_run_is_not_resumed_on_other_questions(paying, api):
    replayed(api, PAID | {"max_usd": 0.001})
    assert upload(api, jsonl(past_events(3))).json()["error"]["field"] == "name"
    assert upload(api, jsonl(past_events(3)), replace="true").json()["dataset"]["resolved"] == 3
    assert "was made with another dataset" in api.post("/runs/paid/resume").json()["error"]["message"]


def test_a_run_on_a_file_says_how_to_resume_it_there(paying, api, browser, foresay, tmp_path):
    (tmp_path / "my events.jsonl").write_bytes(jsonl(past_events(2)))
    assert (
        foresay("replay", "my events.jsonl", "--variant", "opus_47", "--max-usd", 0, "--run-id", "cli").code
        == 1
    )
    command = "foresay replay 'my events.jsonl' --variant opus_47 --max-usd 0.0 --run-id cli"
    assert command in words(browser.get("/runs/cli"))
    assert command in api.post("/runs/cli/resume").json()["error"]["message"]


@pytest.mark.parametrize("excess", [1, 1_000_000])
def test_uploads_are_limited(api, excess):
    refused = upload(api, b" " * (MAX_UPLOAD_BYTES + excess))
    assert refused.status_code == 413 and "larger than 4 MB" in refused.json()["error"]["message"]


def test_an_upload_may_be_compressed_and_must_be_a_dataset(api):
    assert upload(api, gzip.compress(DEMO.read_bytes()), name="packed").json()["dataset"]["cases"] == 17
    for refused in (
        upload(api, b"\x00\x01"),
        upload(api, name="../up"),
        upload(api, name="live"),
        api.post("/datasets"),
    ):
        assert refused.status_code == 422
    assert [info["name"] for info in api.get("/runs").json()["datasets"]] == ["packed"]


def test_a_side_or_its_results_cannot_name_the_servers_files(api, tmp_path):
    upload(api)
    replayed(api, FREE | {"run_id": "one"})
    (tmp_path / "made.csv").write_bytes(api.get("/runs/one/rows").content)
    (tmp_path / "past.jsonl").write_text(DEMO.read_text())
    sides = {"a": "one:market", "b": "one:baseline", "against": "demo"}
    assert api.get("/compare", params=sides).json()["comparison"]["n_forecasts"] == 16
    for folder in ("", "../", f"{tmp_path}/"):
        for change in ({"a": f"{folder}made.csv"}, {"against": f"{folder}past.jsonl"}):
            assert api.get("/compare", params=sides | change).status_code == 422


def test_a_program_can_hold_a_start_to_its_estimate(api):
    upload(api)
    quoted = FREE | {"quote": api.post("/estimate", json=FREE).json()["quote"]}
    assert api.post("/runs", json=quoted | {"limit": 3}).json()["error"]["field"] == "quote"
    assert replayed(api, quoted)["status"] == "complete"


def test_an_upload_is_kept_for_a_day(console, clock):
    console.reload(clock)
    browser = console.client(HTML | BEARER)
    preview = upload(browser).headers["location"]
    assert "17 questions" in words(browser.get(preview))
    clock.sleep(KEPT_FOR_S + 1)
    assert "Upload the file again" in words(browser.get(preview), 404)
