import sys
import threading
import time
import uuid
from types import SimpleNamespace

import pytest


@pytest.fixture(scope="session")
def moto_server():
    from moto.core.config import default_user_config
    from moto.dynamodb.responses import DynamoHandler
    from moto.server import ThreadedMotoServer
    from moto.stepfunctions.parser.asl.component.common.retry import retrier_decl

    lock, call_action = threading.Lock(), DynamoHandler.call_action

    def one_at_a_time(self):
        with lock:
            return call_action(self)

    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    limit = sys.getrecursionlimit()
    # moto recurses once for each item of a Map.
    sys.setrecursionlimit(20_000)
    with pytest.MonkeyPatch.context() as patch:
        # moto's conditional writes are not atomic under threads.
        patch.setattr(DynamoHandler, "call_action", one_at_a_time)
        patch.setitem(default_user_config["stepfunctions"], "execute_state_machine", True)
        # No test depends on how long a state machine pauses before it retries a step.
        patch.setattr(retrier_decl, "time", SimpleNamespace(sleep=lambda seconds: time.sleep(seconds / 100)))
        yield server.get_host_and_port()[1]
    sys.setrecursionlimit(limit)
    server.stop()


@pytest.fixture
def stack(moto_server, world, monkeypatch):
    """Give a fresh stack. Afterwards, check every AWS call that its handlers made against their policies."""
    import boto3
    from botocore.client import BaseClient
    from moto.stepfunctions.parser.asl.component.state.exec.state_task import lambda_eval_utils

    from tests.aws.stack import Stack

    monkeypatch.setenv("MOTO_PORT", str(moto_server))
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{moto_server}")
    deployed = Stack(f"foresay-{uuid.uuid4().hex[:8]}", f"{world.url}/gateway")
    world.services["gateway"] = deployed.gateway
    deployed.create_machine("ReplayMachine")
    make_call, make_client = BaseClient._make_api_call, boto3.client

    def recorded(client, operation, parameters):
        deployed.record(client, operation, parameters)
        return (
            deployed.lambda_invoke(**parameters)
            if operation == "Invoke"
            else make_call(client, operation, parameters)
        )

    monkeypatch.setattr(BaseClient, "_make_api_call", recorded)
    monkeypatch.setattr(boto3, "client", lambda *args, **options: deployed.tag(make_client(*args, **options)))
    monkeypatch.setattr(
        lambda_eval_utils, "boto_client_for", lambda **_: SimpleNamespace(invoke=deployed.lambda_invoke)
    )
    yield deployed
    assert deployed.forbidden() == []
