"""What `sam build` made, under Lambda's own runtime client."""

import json
from contextlib import closing

import boto3
import pytest

from scripts.deploy import MAX_LAYER_BYTES, layer_bytes
from tests.aws.template import ROOT
from tests.fakes import models, web
from tests.fakes.lambda_runtime import BUILD, LambdaRuntime
from tests.samples import DEMO, add_clean_pages, past_events, yes_no_events

pytestmark = pytest.mark.built


@pytest.fixture
def built(stack, world):
    def start(function, **settings):
        handler = stack.template.resources[function]["Properties"]["Handler"]
        environment = stack.template.environment(function) | world.environment() | settings
        return closing(LambdaRuntime(BUILD / function, handler, environment))

    return start


def event(name):
    return json.loads((ROOT / f"events/{name}.json").read_text())


def test_the_layer_is_for_arm_precompiled_lean_and_within_the_limit():
    layer = ROOT / ".aws-sam/build/CoreLayer/python"
    assert 0 < layer_bytes(layer) <= MAX_LAYER_BYTES
    assert list(layer.glob("pydantic_core/*cpython-313-aarch64*.so"))
    assert (layer / "foresay/__pycache__/wiring.cpython-313.pyc").exists()
    assert not any((layer / name).exists() for name in ("typer", "uvicorn", "pytest", "foresay/cli"))


def test_predict_answers_with_a_model(stack, world, built):
    stack.put_secrets("keys", ANTHROPIC_API_KEY=models.KEY, TAVILY_API_KEY=web.KEY)
    with built("PredictFunction") as closed:
        assert closed.invoke(event("predict-agent-board"))["statusCode"] == 401
    with built("PredictFunction", FORESAY_PREDICT_OPEN="true") as function:
        reply = json.loads(function.invoke(event("predict-agent-board"))["body"])

    assert (reply["status"], list(reply["prediction"])) == ("ok", ["Yes", "No"])
    assert len(world.models.prompts("trial")) == 3


def test_the_console_renders(built):
    login = event("healthz") | {"rawPath": "/login"}
    login["requestContext"]["http"]["path"] = "/login"
    login["headers"]["accept"] = "text/html"
    with built("ConsoleFunction") as function:
        assert "<html" in function.invoke(login)["body"]


def test_the_three_replay_steps_run(stack, world, built):
    stack.put_secrets("keys", ANTHROPIC_API_KEY=models.KEY, TAVILY_API_KEY=web.KEY)
    add_clean_pages(world.web, 3)
    for name, content in (("demo.jsonl", DEMO.read_bytes()), ("past.json", json.dumps(past_events(1)))):
        boto3.client("s3").put_object(Bucket=stack.bucket, Key=f"datasets/{name}", Body=content)
    order = {"dataset": ["demo", "past"], "variants": ["multi_outcome_retrieval"], "run_id": "r"}
    with built("PlanFunction") as plan, built("WorkFunction") as work, built("ScorerFunction") as scorer:
        assert plan.invoke({"order": order, "execution": "arn:execution:e"})["run_id"] == "r"
        work.invoke({"run_id": "r", "chunk": 0, "invocations": 0})
        scores = scorer.invoke({"run_id": "r"})["variants"]["multi_outcome_retrieval"]

    assert (scores["n_forecasts"], scores["n_failed"], scores["evidence"]) == (17, 0, "archived")


def test_a_users_forecaster_is_built_in_and_runs(stack, world, built):
    stack.put_secrets("keys", ANTHROPIC_API_KEY=models.KEY, TAVILY_API_KEY=web.KEY)
    add_clean_pages(world.web, 3)
    events = json.dumps(yes_no_events(2))
    boto3.client("s3").put_object(Bucket=stack.bucket, Key="datasets/past.json", Body=events)
    order = {"dataset": ["past"], "variants": ["news.toml"], "run_id": "r"}
    with built("PlanFunction") as plan, built("WorkFunction") as work, built("ScorerFunction") as scorer:
        assert plan.invoke({"order": order, "execution": "arn:execution:e"})["run_id"] == "r"
        work.invoke({"run_id": "r", "chunk": 0, "invocations": 0})
        scores = scorer.invoke({"run_id": "r"})["variants"]["news.toml"]
    with built("PredictFunction", FORESAY_VARIANT="news.toml", FORESAY_PREDICT_OPEN="true") as function:
        reply = json.loads(function.invoke(event("predict-agent-board"))["body"])

    assert (scores["n_failed"], scores["brier"]["arena"]) == (0, pytest.approx(0.09))
    assert (reply["status"], reply["prediction"]["Yes"]) == ("ok", 0.7)
    assert (BUILD / "CoreLayer/python/humanize").is_dir()
