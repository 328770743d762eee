"""Where the console differs on the stack: another function forecasts, and a state machine runs."""

import json

import pytest

from foresay.backtest.records import RunState, RunStatus
from tests.fakes.server import Response
from tests.samples import MATCH
from tests.web.console.driving import FREE, upload, words


@pytest.fixture
def predict_function(console, configure, server):
    configure(FORESAY_PREDICT_FUNCTION="predict", AWS_ENDPOINT_URL_LAMBDA=f"{server.url}/lambda")
    console.reload()

    def answer_with(*response):
        server.services["lambda"] = lambda request: Response(*response)

    return answer_with


def test_a_question_is_tried_on_the_predict_function(predict_function, api, server):
    predict_function({"reply": {"p_yes": 0.25, "trace_id": "abc"}})
    assert api.post("/try", json=MATCH).json()["p_yes"] == 0.25
    (call,) = server.requests
    assert call.path.endswith("/functions/predict/invocations") and json.loads(call.body) == {"try": MATCH}
    overview = api.get("/dashboard").json()
    assert (overview["recent"], overview["variant"]) == ([], None)


@pytest.mark.parametrize(
    ("response", "status"),
    [
        (({"error": {"code": "bad_input", "message": "title: is empty"}},), 422),
        (({"errorMessage": "Task timed out"}, 200, {"x-amz-function-error": "Unhandled"}), 503),
        (({"message": "down"}, 500), 503),
    ],
)
def test_a_failure_of_the_predict_function_is_reported_and_never_retried(
    predict_function, api, server, response, status
):
    predict_function(*response)
    assert api.post("/try", json=MATCH).status_code == status
    assert len(server.requests) == 1


class Machine:
    """Accepts a run, as the stack's runner does, but never plans it."""

    def __init__(self, app):
        self.app, self.orders, self.ending = app, [], None

    def start(self, order):
        self.orders.append(order)
        self.app.runs.set_state(RunState(order.run_id, self.app.clock.now(), "demo", (), RunStatus.RUNNING))
        return order.run_id

    def stopped_reason(self, state):
        return self.ending


def test_an_unplanned_run_is_shown_and_an_invalid_one_is_rejected(console, configure, api, browser):
    configure(FORESAY_STATE_MACHINE="machine")
    console.reload()
    machine = console.app.runner = Machine(console.app)
    order = FREE | {"run_id": "one"}
    assert api.post("/runs", json=order).json()["error"]["field"] == "dataset"
    upload(api)
    assert [api.post("/runs", json=order).status_code for _ in range(2)] == [202, 202]
    assert len(machine.orders) == 1
    assert "being planned" in words(browser.get("/runs/one"))
    assert "still being planned" in api.post("/runs/one/stop").json()["error"]["message"]

    machine.ending = "variant panel: needs a key"
    assert "needs a key The run ended before it was planned" in words(browser.get("/runs/one"))
    assert "This run has no report" in words(browser.get("/compare?run=one"))
    assert "never planned" in api.post("/runs/one/resume").json()["error"]["message"]
    assert api.get("/runs").json()["runs"][0]["status"] == "incomplete"
