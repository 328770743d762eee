"""The batch clients of both vendors, held to one protocol."""

from datetime import UTC, datetime, timedelta

import pytest

from foresay.domain.errors import InputError
from foresay.llm import batches
from foresay.llm.batches import BatchSubmission, Match, Outcome, split
from foresay.llm.calls import priced
from foresay.runtime.deadline import Deadline

MODELS = ("claude-sonnet-5", "gpt-5.2")


class Vendor:
    """One model's batch client, with requests to give it."""

    def __init__(self, models, name, prompt):
        self.model, self.client = models.table[name], models.batch_client(name)
        self.chat = lambda n, **changes: models.prepare(name, prompt(f"Number {n}", **changes), 60).chat
        self.deadline = Deadline(60)

    def submit(self, size):
        submission = BatchSubmission.new(size, datetime.now(UTC))
        requests = {f"key-{n}": self.chat(n) for n in range(size)}
        return submission, self.client.submit(submission, requests, self.deadline)

    def finish(self, batch_id):
        assert self.client.poll(batch_id, self.deadline).ended
        return sorted(self.client.results(batch_id, self.deadline), key=lambda result: result.key)

    def cost(self, results):
        done = [result.completion for result in results if result.completion]
        return sum(priced(self.model, completion, 0, batch=True).cost_micros for completion in done)


@pytest.fixture(params=MODELS)
def vendor(request, make_app, keys, prompt):
    keys("anthropic", "openai")
    return Vendor(make_app().models, request.param, prompt)


def test_each_request_gets_its_own_reply_at_half_price(vendor, world, make_app, send, prompt):
    world.models.answer, world.models.batches.polls_to_end = lambda asked: asked.prompt, 2
    _, batch_id = vendor.submit(3)
    status = vendor.client.poll(batch_id, vendor.deadline)
    assert (status.ended, status.finished, status.total, world.models.bill) == (False, 0, 3, 0)

    results = vendor.finish(batch_id)

    assert [(r.key, r.completion.text) for r in results] == [(f"key-{n}", f"Number {n}") for n in range(3)]
    assert vendor.cost(results) == world.models.bill
    direct = send(make_app(), vendor.model.id, prompt("Number 0"))
    assert vendor.cost(results) == pytest.approx(3 * direct.cost_micros / 2, abs=3)


def test_failed_requests_say_why_and_are_not_billed(vendor, world):
    world.models.batches.fate = lambda position, body: {1: "errored", 2: "expired"}.get(position)
    requests = {f"k{n}": vendor.chat(n) for n in range(3)} | {"k3": vendor.chat(3, schema={"type": "object"})}
    batch_id = vendor.client.submit(BatchSubmission.new(4, datetime.now(UTC)), requests, vendor.deadline)
    results = vendor.finish(batch_id)

    assert [result.outcome for result in results] == ["succeeded", "errored", "expired", "invalid"]
    assert "additionalProperties" in results[3].error
    assert vendor.cost(results) == world.models.bill > 0


def test_a_cancelled_batch_gives_what_it_had_finished(vendor, world):
    world.models.batches.polls_to_end, world.models.batches.done_before_cancel = None, 1
    _, batch_id = vendor.submit(2)
    vendor.client.cancel(batch_id, vendor.deadline)
    results = vendor.finish(batch_id)
    vendor.client.cancel(batch_id, vendor.deadline)

    assert [result.outcome for result in results] == [Outcome.SUCCEEDED, Outcome.CANCELED]
    assert vendor.cost(results) == world.models.bill


def test_a_batch_whose_id_was_lost_is_found_among_others_like_it(vendor, world):
    world.models.batches.page_size = 2
    _, (submission, batch_id), *_ = (vendor.submit(size) for size in (2, 2, 2, 1, 2))
    never_sent = BatchSubmission.new(2, submission.at)

    while_open = vendor.client.find(submission, vendor.deadline)
    assert while_open == Match(batch_id) or not while_open.certain
    world.models.batches.end()

    assert vendor.client.find(submission, vendor.deadline) == Match(batch_id)
    assert vendor.client.find(never_sent, vendor.deadline) is None


def test_an_old_open_batch_is_not_taken_for_a_lost_one(vendor):
    submission, _ = vendor.submit(2)

    assert (
        vendor.client.find(BatchSubmission.new(2, submission.at + timedelta(hours=2)), vendor.deadline)
        is None
    )


def test_a_batch_that_openai_refuses_whole_says_why(make_app, keys, world, prompt):
    keys("openai")
    world.models.batches.max_requests["openai"] = 1
    vendor = Vendor(make_app().models, "gpt-5.2", prompt)
    _, batch_id = vendor.submit(2)

    assert "1 to 1 requests" in vendor.client.poll(batch_id, vendor.deadline).error
    assert vendor.finish(batch_id) == []


@pytest.mark.parametrize(("limit", "value"), [("MAX_REQUESTS", 2), ("MAX_PROMPT_BYTES", 150)])
def test_split_keeps_to_one_model_and_to_the_limits(make_app, keys, prompt, monkeypatch, limit, value):
    keys("anthropic", "openai")
    monkeypatch.setattr(batches, limit, value)
    models = make_app().models
    requests = {str(n): models.prepare(MODELS[n % 2], prompt("Rain?"), 60).chat for n in range(5)}

    assert list(split(requests, requests.get)) == [["0", "2"], ["1", "3"], ["4"]]


@pytest.mark.parametrize(("service", "model"), [("bedrock", MODELS[0]), ("openrouter", MODELS[1])])
def test_a_provider_with_no_batch_api_is_bad_input(make_app, keys, service, model):
    keys(service)
    with pytest.raises(InputError, match=f"{service}, which has no batch API"):
        make_app().models.batch_client(model)
