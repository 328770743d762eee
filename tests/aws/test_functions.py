"""The predict and console functions, behind Mangum."""

import json

import boto3
import httpx
import pytest
from botocore.client import BaseClient
from botocore.exceptions import ClientError

from tests.aws.template import ROOT
from tests.fakes import models, web
from tests.samples import DEMO, MATCH, add_clean_pages

TOKEN = "console-token-0123456789"


def call(stack, name):
    reply = stack.invoke("PredictFunction", json.loads((ROOT / f"events/{name}.json").read_text()))
    assert reply["statusCode"] == 200, reply
    return json.loads(reply["body"])


@pytest.fixture
def gateway(stack, world):
    with httpx.Client(
        base_url=f"{world.url}/gateway", headers={"accept": "application/json"}, timeout=30
    ) as client:
        yield client


def test_every_file_in_events_is_answered(stack, gateway):
    assert call(stack, "healthz")["commit"] == "abc123def456"
    assert call(stack, "predict-endpoint")["prediction"] == {"Harrowgate Otters": 0.5, "Lindmere Kites": 0.5}
    assert call(stack, "predict-agent-board")["p_yes"] == pytest.approx(0.7)
    content = json.loads(call(stack, "onboarding")["choices"][0]["message"]["content"])
    assert list(content["probabilities"]) == ["Port Selwyn", "Tarn United", "Tie"]
    assert "abc123def456" in gateway.get("/", headers={"accept": "text/html"}).text
    assert stack.invocations[-1][0] == "PredictFunction"


def test_keys_come_from_ssm_and_reach_no_log_or_trace(stack, world, gateway, capfd):
    stack.put_secrets("keys", ANTHROPIC_API_KEY=models.KEY, TAVILY_API_KEY="wrong-search-key-0123")
    stack.put_secrets("predict", FORESAY_PREDICT_TOKEN="predict-token-0123")
    assert gateway.post("/predict", json=MATCH).status_code == 401
    reply = gateway.post("/predict?token=predict-token-0123", json=MATCH).json()

    assert (reply["status"], reply["reasons"]) == ("degraded", ["key_rejected"])
    trace = boto3.client("s3").get_object(Bucket=stack.bucket, Key=f"traces/{reply['trace_id']}.json")
    logged = "".join(capfd.readouterr())
    assert '"Forecasts"' in logged
    written = logged + trace["Body"].read().decode()
    assert not any(secret in written for secret in (models.KEY, "wrong-search-key", "predict-token"))


@pytest.mark.parametrize(
    ("broken", "status", "reason"),
    [("s3", "ok", None), ("dynamodb", "fallback", "ledger_unreachable"), ("ssm", "fallback", "key_rejected")],
)
def test_predict_answers_when_aws_fails(stack, world, gateway, foresay, monkeypatch, broken, status, reason):
    stack.put_secrets("keys", ANTHROPIC_API_KEY=models.KEY, TAVILY_API_KEY=web.KEY)
    stack.put_secrets("predict", FORESAY_PREDICT_TOKEN="predict-token-0123")
    add_clean_pages(world.web, 2)
    make_call = BaseClient._make_api_call

    def failing(client, operation, parameters):
        if client.meta.service_model.service_name == broken:
            raise ClientError({"Error": {"Code": "InternalError", "Message": "injected"}}, operation)
        return make_call(client, operation, parameters)

    monkeypatch.setattr(BaseClient, "_make_api_call", failing)
    reply = gateway.post("/predict?token=predict-token-0123", json=MATCH).json()

    assert reply["status"] == status
    assert reason is None or reason in reply["reasons"]
    assert sum(reply["prediction"].values()) == pytest.approx(1)
    assert (world.models.bill > 0) == (status == "ok")
    if broken == "ssm":
        # Its token could not be checked.
        assert foresay("shadow", "list", "--stack", stack.name).ok["events"] == []


def test_the_served_variant_changes_with_no_redeploy(stack, world, gateway, foresay, tmp_path):
    stack.put_secrets("keys", ANTHROPIC_API_KEY=models.KEY)
    stack.put_secrets("predict", FORESAY_PREDICT_TOKEN="predict-token-0123")
    (tmp_path / "mine.txt").write_text("Think like an actuary.")
    variant = "opus_47:model=claude-opus-4-6,prompt=mine.txt"
    assert foresay("variants", "serve", variant, "--stack", stack.name).code == 0

    assert gateway.post("/predict", json=MATCH).status_code == 401
    assert gateway.post("/predict?token=predict-token-0123", json=MATCH).json()["status"] == "ok"
    assert [(a.model, a.system) for a in world.models.asked] == [
        ("claude-opus-4-6", "Think like an actuary.")
    ]
    assert gateway.get("/healthz").json()["variant"] == variant


def test_the_console_refuses_a_request_without_a_token(stack, gateway):
    assert gateway.get("/dashboard").status_code in (
        401,
        503,
    )
    assert gateway.get("/runs", headers={"authorization": "Bearer None"}).status_code in (401, 503)


def test_the_console_starts_a_run_on_the_state_machine(stack, gateway, foresay):
    stack.put_secrets("console", FORESAY_CONSOLE_TOKEN=TOKEN)
    gateway.headers["authorization"] = f"Bearer {TOKEN}"
    boto3.client("s3").put_object(Bucket=stack.bucket, Key="datasets/demo.jsonl", Body=DEMO.read_bytes())
    started = gateway.post("/runs", json={"dataset": "demo", "variants": ["market", "baseline"]})
    assert started.status_code == 202, started.text
    run_id = started.json()["run_id"]
    stack.wait_for(gateway.get(f"/runs/{run_id}").json()["execution"])

    shown = gateway.get(f"/runs/{run_id}").json()
    assert shown["status"] == "complete"
    local = foresay("replay", DEMO, "--variant", "baseline").ok["variants"]["baseline"]
    assert shown["scores"]["baseline"]["brier"] == local["brier"]
    for page in ("/dashboard", "/runs", f"/compare?run={run_id}", "/predictions", "/events", "/compare-open"):
        assert gateway.get(page, headers={"accept": "text/html"}).status_code == 200, page
    assert ("ConsoleFunction", "states:StartExecution", stack.template.names["ReplayMachine"]) in stack.calls
