"""Time cold starts of the built layer under `awslambdaric`, with moto for S3, DynamoDB and SSM."""

import json
import logging
import os
import tempfile
import uuid
from contextlib import closing, contextmanager
from pathlib import Path
from unittest import mock

from benchmarks.measure import ISOLATED, alternating_medians, seconds, with_target
from tests.fakes import models, web
from tests.fakes.lambda_runtime import BUILD, LambdaRuntime
from tests.fakes.world import World

EVENT = json.loads((Path(__file__).parents[1] / "events/predict-agent-board.json").read_text())
PEER = """
import boto3, fastapi, mangum
clients = boto3.client("s3"), boto3.client("dynamodb")
def handler(event, context):
    return {"body": '{"status": "ok"}'}
"""


@contextmanager
def _deployed():
    from moto.server import ThreadedMotoServer

    from tests.aws.stack import Stack

    logging.getLogger("werkzeug").disabled = True
    moto = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    moto.start()
    endpoint = {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{moto.get_host_and_port()[1]}"}
    with closing(World()) as world, mock.patch.dict(os.environ, ISOLATED | endpoint):
        stack = Stack(f"bench-{uuid.uuid4().hex[:8]}", world.url)
        environment = stack.template.environment("PredictFunction") | {"FORESAY_PREDICT_OPEN": "true"}
        yield stack, world, environment | world.environment()
    moto.stop()


def _predict(function):
    fresh = json.loads(EVENT["body"]) | {"title": f"Will bill {uuid.uuid4().hex} pass?"}
    assert json.loads(function.invoke(EVENT | {"body": json.dumps(fresh)})["body"])["status"] == "ok"


def _time_request(code, environment, *, warm=False):
    """Time a new function's start and first request or, with `warm`, its second request."""
    started = []

    def start_and_predict():
        started.append(LambdaRuntime(code, "app.handler", environment))
        _predict(started[0])

    cold = seconds(start_and_predict)
    with closing(started[0]):
        return seconds(lambda: _predict(started[0])) if warm else cold


def keyless():
    with _deployed() as (_, _, environment), tempfile.TemporaryDirectory() as peer_code:
        Path(peer_code, "app.py").write_text(PEER)
        ours, peer = alternating_medians(
            9,
            lambda: _time_request(BUILD / "PredictFunction", environment),
            lambda: _time_request(peer_code, environment),
        )
    yield f"{ours:.2f} s; FastAPI, Mangum and two clients {peer:.2f} s; {with_target(ours / peer, 1.35)}"


def with_a_model():
    with _deployed() as (stack, world, environment):
        world.web.latency, code = 2, BUILD / "PredictFunction"
        stack.put_secrets("keys", ANTHROPIC_API_KEY=models.KEY, TAVILY_API_KEY=web.KEY)
        searching = environment | {"FORESAY_VARIANT": "multi_outcome_retrieval"}
        cold, warm, free = alternating_medians(
            5,
            lambda: _time_request(code, searching),
            lambda: _time_request(code, searching, warm=True),
            lambda: _time_request(code, environment | {"FORESAY_VARIANT": "baseline"}),
        )
    extra = with_target(cold - warm - free, 0.5, " s")
    yield f"{cold:.2f} s; warm {warm:.2f} s, keyless cold {free:.2f} s; beyond their sum {extra}"
