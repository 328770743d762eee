import json

import boto3
import pytest

from foresay.backtest.batches import dispatch
from foresay.backtest.records import RunState, RunStatus
from foresay.backtest.runners.stack import StackRunner
from foresay.domain.errors import ForesayError
from foresay.lambdas import replay as replay_tasks
from foresay.lambdas import runtime
from tests.fakes import models, web
from tests.fakes.server import Response
from tests.samples import DEMO, add_clean_pages, past_events, write_news_forecaster, yes_no_events

HEADLINE = ("n_forecasts", "n_events", "n_not_run", "brier", "crowd_brier", "skill", "skill_ci", "ece")


def headline(result):
    return {name: {key: scores[key] for key in HEADLINE} for name, scores in result["variants"].items()}


def upload(stack, name, content):
    boto3.client("s3").put_object(Bucket=stack.bucket, Key=f"datasets/{name}", Body=content)


def output(execution):
    assert execution["status"] == "SUCCEEDED", execution
    return json.loads(execution["output"])


def work_events(stack):
    return [event for function, event in stack.invocations if function == "WorkFunction"]


def test_subset_100_scores_as_it_does_locally_through_crashes_and_duplicates(
    stack, shared, foresay, monkeypatch
):
    order = ("replay", shared / "arena/subset-100.csv", "--variant", "market", "--variant", "baseline")
    local = foresay(*order).ok
    monkeypatch.setattr("foresay.backtest.plan._QUICK_CHUNK", 30)
    crashed = set()

    def crash_once(function, event):
        if function == "WorkFunction" and event["chunk"] == 1 and not crashed:
            crashed.add(1)
            raise RuntimeError("the function crashed")

    stack.before, stack.deliveries = crash_once, 2
    remote = foresay(*order, "--stack", stack.name).ok

    assert crashed
    assert len(work_events(stack)) == 2 * 4 + 1
    assert headline(remote) == headline(local)
    assert remote["variants"]["market"]["brier"]["arena"] == pytest.approx(0.156794, abs=1e-6)
    assert remote["stack_report"].startswith(f"s3://{stack.bucket}/runs/")
    with open(remote["report"]) as fetched:  # noqa: PTH123
        assert "0.1568" in fetched.read()
    assert len(foresay("traces", "list", "--limit", 500, "--stack", stack.name).ok["traces"]) == 200


def test_a_config_pasted_as_the_executions_input_starts_a_run(stack, foresay):
    upload(stack, "demo.jsonl", DEMO.read_bytes())
    result = output(stack.execute("ReplayMachine", {"dataset": "demo", "variants": ["market"]}))

    assert result["status"] == "complete"
    assert headline(result) == headline(foresay("replay", DEMO, "--variant", "market").ok)
    key = result["report"].removeprefix(f"s3://{stack.bucket}/")
    assert boto3.client("s3").head_object(Bucket=stack.bucket, Key=key)["ContentType"].startswith("text/html")
    assert [run["status"] for run in foresay("runs", "--stack", stack.name).ok["runs"]] == ["complete"]
    shown = foresay("runs", "show", result["run_id"], "--stack", stack.name).ok
    assert shown["progress"] == {"done": 16, "failed": 0}


@pytest.mark.parametrize(
    ("order", "cause"),
    [
        ({"variants": ["market"]}, "dataset: Field required"),
        ({"dataset": "nowhere"}, "nowhere: no stored dataset"),
        ({"dataset": "demo", "variants": ["opus_47"]}, "needs ANTHROPIC_API_KEY"),
    ],
)
def test_bad_input_fails_the_execution_with_its_cause(stack, order, cause):
    upload(stack, "demo.jsonl", DEMO.read_bytes())
    execution = stack.execute("ReplayMachine", order)

    assert (execution["status"], execution["error"]) == ("FAILED", "InputError")
    assert cause in execution["cause"]
    assert work_events(stack) == []


def test_a_chunk_that_keeps_failing_is_counted_and_resumed(stack, foresay, monkeypatch):
    monkeypatch.setattr("foresay.backtest.plan._QUICK_CHUNK", 10)

    def crash(function, event):
        if function == "WorkFunction" and event["chunk"] == 1:
            raise RuntimeError("the function crashed")

    stack.before = crash
    order = ("replay", DEMO, "--variant", "market", "--run-id", "r")
    broken = foresay(*order, "--stack", stack.name)
    stack.before = lambda function, event: None

    assert (broken.code, broken.json["status"]) == (1, "incomplete")
    assert broken.json["variants"]["market"]["n_not_run"] == 6
    assert f"--stack {stack.name} --run-id r" in broken.err
    assert headline(foresay(*order, "--stack", stack.name).ok) == headline(foresay(*order).ok)


def test_a_worker_near_its_time_limit_hands_the_rest_back(stack, world):
    stack.put_secrets("keys", ANTHROPIC_API_KEY=models.KEY)
    upload(stack, "past.json", json.dumps(past_events(6)))
    checks = iter(range(1000))
    stack.remaining_ms = lambda function: 10_000 if next(checks) % 3 == 2 else 900_000
    result = output(
        stack.execute("ReplayMachine", {"dataset": "past", "variants": ["opus_47"], "workers": 1})
    )

    assert result["status"] == "complete"
    assert [event["invocations"] for event in work_events(stack)] == [0, 1, 2]
    assert len(world.models.asked) == 6


def test_the_archives_pause_is_waited_out_in_the_state_machine(stack, world, monkeypatch):
    monkeypatch.setattr(replay_tasks, "MAX_WAIT_S", 0.5)
    stack.put_secrets("keys", ANTHROPIC_API_KEY=models.KEY, TAVILY_API_KEY=web.KEY)
    upload(stack, "past.json", json.dumps(past_events(1)))
    add_clean_pages(world.web, 3)
    world.fail("wayback", Response("slow down", 429, {"retry-after": "2"}))
    result = output(
        stack.execute("ReplayMachine", {"dataset": "past", "variants": ["multi_outcome_retrieval"]})
    )

    assert result["variants"]["multi_outcome_retrieval"]["evidence"] == "archived"
    assert work_events(stack)[1]["wait_s"] == 2
    assert (len(world.searches()), len(world.models.asked)) == (1, 1)


def test_a_worker_that_cannot_read_its_secrets_is_retried(stack, monkeypatch):
    stack.put_secrets("keys", ANTHROPIC_API_KEY=models.KEY)
    upload(stack, "past.json", json.dumps(past_events(2)))
    read = runtime._secrets

    def throttled_once():
        if len(work_events(stack)) == 1:
            raise ForesayError("rate exceeded")
        return read()

    monkeypatch.setattr(runtime, "_secrets", throttled_once)
    result = output(stack.execute("ReplayMachine", {"dataset": "past", "variants": ["opus_47"]}))

    assert (result["status"], result["variants"]["opus_47"]["n_failed"]) == ("complete", 0)
    assert len(work_events(stack)) == 2


def test_a_rejected_key_fails_the_run_without_showing_the_key(stack, foresay, world, tmp_path, capsys):
    stack.put_secrets("keys", ANTHROPIC_API_KEY="sk-wrong-0123456789")
    (tmp_path / "past.json").write_text(json.dumps(past_events(60)))
    ran = foresay("replay", "past.json", "--variant", "opus_47", "--stack", stack.name)

    report = json.loads(ran.out.splitlines()[-1])
    assert (ran.code, report["status"]) == (1, "failed")
    assert "ANTHROPIC_API_KEY" in report["note"]
    assert "sk-wrong" not in ran.out + ran.err
    assert len(world.calls("anthropic")) <= replay_tasks.THREADS


def test_a_prompt_file_travels_to_the_stack_and_a_run_can_be_stopped(stack, foresay, world, tmp_path):
    stack.put_secrets("keys", ANTHROPIC_API_KEY=models.KEY)
    (tmp_path / "past.json").write_text(json.dumps(past_events(30)))
    (tmp_path / "mine.txt").write_text("Think like an actuary.")

    def stop_before_the_second_chunk(function, event):
        if function == "WorkFunction" and event["chunk"] == 1:
            from foresay.cli.main import run

            run(["runs", "stop", "r", "--stack", stack.name])

    stack.before = stop_before_the_second_chunk
    variant = "opus_47:prompt=mine.txt"
    ran = foresay(
        "replay", "past.json", "--variant", variant, "--workers", 8, "--run-id", "r", "--stack", stack.name
    )

    report = json.loads(ran.out.splitlines()[-1])
    assert (report["status"], report["variants"][variant]["n_not_run"]) == ("incomplete", 5)
    assert "it was stopped" in report["note"]
    assert {asked.system for asked in world.models.asked} == {"Think like an actuary."}


def test_an_estimate_for_a_stack_reads_the_stacks_journal(stack, foresay, keys, tmp_path):
    keys("anthropic")
    (tmp_path / "past.json").write_text(json.dumps(past_events(2)))
    order = ("replay", "past.json", "--variant", "opus_47")
    assert foresay(*order).ok

    assert foresay(*order, "--estimate").ok["estimate_usd"] == 0
    assert foresay(*order, "--estimate", "--stack", stack.name).ok["estimate_usd"] > 0


def test_a_users_forecaster_runs_from_the_code_built_into_the_stack(stack, foresay, world, tmp_path):
    stack.put_secrets("keys", ANTHROPIC_API_KEY=models.KEY, TAVILY_API_KEY=web.KEY)
    (tmp_path / "past.json").write_text(json.dumps(yes_no_events(2)))
    variant = str(write_news_forecaster(tmp_path / "laptop"))
    order = ("replay", "past.json", "--variant", variant, "--stack", stack.name)
    assert foresay(*order).code == 2

    stack.redeploy(FORESAY_FORECASTERS=str(write_news_forecaster(tmp_path / "layer").parent))
    result = json.loads(foresay(*order).out.splitlines()[-1])

    assert result["variants"][variant]["brier"]["arena"] == pytest.approx(0.09)
    assert result["spent_usd"] >= world.models.bill / 1e6 > 0


def test_open_questions_are_forecast_on_the_stack(stack, foresay, tmp_path):
    (tmp_path / "open.json").write_text(json.dumps(past_events(2, resolved_outcome=None)))
    result = foresay("forecast", "open.json", "--variant", "baseline", "--stack", stack.name).ok

    assert (result["status"], result["n_forecasts"]) == ("complete", 2)


def test_batches_are_waited_for_in_the_state_machine_and_give_the_same_forecasts(
    stack, foresay, world, keys, tmp_path, monkeypatch
):
    monkeypatch.setattr(dispatch, "FIRST_POLL_S", 0.01)
    keys("anthropic")
    stack.put_secrets("keys", ANTHROPIC_API_KEY=models.KEY)
    (tmp_path / "past.json").write_text(json.dumps(past_events(3)))
    order = ("replay", "past.json", "--variant", "panel:search=none")
    local, full_price = foresay(*order).ok, world.models.bill
    world.models.batches.polls_to_end, stack.deliveries = 3, 2
    remote = json.loads(foresay(*order, "--batch", "--stack", stack.name).out.splitlines()[-1])

    assert (remote["status"], headline(remote)) == ("complete", headline(local))
    assert [len(batch.requests) for batch in world.models.batches.submitted] == [9]
    assert remote["spent_usd"] == pytest.approx((world.models.bill - full_price) / 1e6)
    assert "wait" in [event.get("action") for event in work_events(stack)]


def test_a_batch_that_a_failed_execution_left_open_is_cancelled_by_the_stack(
    stack, foresay, world, tmp_path, monkeypatch
):
    monkeypatch.setattr(dispatch, "FIRST_POLL_S", 0.01)
    monkeypatch.setattr(replay_tasks, "_MOST_STEPS", 2)
    stack.put_secrets("keys", ANTHROPIC_API_KEY=models.KEY)
    (tmp_path / "past.json").write_text(json.dumps(past_events(2)))
    on_stack = ("--stack", stack.name)
    ran = foresay("replay", "past.json", "--variant", "opus_47", "--batch", "--run-id", "r", *on_stack)
    assert "stayed open" in json.loads(ran.out.splitlines()[-1])["note"]

    assert foresay("runs", "stop", "r", *on_stack).code == 0
    machine = stack.template.names["ReplayMachine"]
    for execution in stack.step_functions.list_executions(stateMachineArn=machine)["executions"]:
        stack.wait_for(execution["executionArn"])
    shown = json.loads(foresay("runs", "show", "r", *on_stack).out.splitlines()[-1])
    assert (shown["status"], shown["open_batches"], shown["spent_usd"]) == ("incomplete", [], 0)
    assert world.models.batches.submitted[0].canceled


def test_an_execution_that_aws_does_not_yet_list_is_still_running(stack, make_app, clock):
    runner = StackRunner(boto3.client("stepfunctions"), "", make_app().runs, clock)
    execution = "arn:aws:states:us-east-1:123456789012:execution:none:r"
    state = RunState(
        "r", clock.now(), "", (), RunStatus.RUNNING, execution=execution, executed_at=clock.now()
    )
    boto3.client("stepfunctions").create_state_machine(
        name="none",
        definition=stack.template.definition("LiveMachine"),
        roleArn="arn:aws:iam::123456789012:role/r",
    )

    assert runner.stopped_reason(state) is None
    clock.sleep(61)
    assert runner.stopped_reason(state) == "its execution does not exist"
