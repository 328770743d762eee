"""The journal's rules: what is reused, what is drawn again, and who bears a reply's cost."""

import itertools
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from datetime import timedelta

import pytest

from foresay.domain.errors import OutOfTime, ServiceError
from foresay.domain.reply import Reply, StopReason
from foresay.llm.calls import Prompt
from foresay.runtime.deadline import Deadline
from foresay.runtime.journal import DRAWS_PER_SCOPE, Journal, JournalScope, Reader, Request
from foresay.storage.cache import Cache
from foresay.storage.protocols import MAX_INLINE_BYTES, Put

RUN = JournalScope("run")
READER = Reader("event", "question", "variant", "code")
PROMPT = Prompt("Be brief.", ({"role": "user", "content": "Rain?"},), None, (), "high", 500)


@dataclass(frozen=True)
class Page:
    text: str


class Model:
    """Numbers its replies, so that a test can tell a new draw from a stored one."""

    def __init__(self, stop=StopReason.DONE, padding=0):
        self.stop, self.padding, self.draws = stop, padding, 0

    def __call__(self):
        self.draws += 1
        return Reply(str(self.draws) + " " * self.padding, stop=self.stop, cost_micros=70)


@pytest.fixture
def journal(store):
    return lambda scope=RUN, **reader: Journal(Cache(store), scope, replace(READER, **reader))


def ask(journal, model, seconds=30):
    return journal.reply(Request("request", 1000), model, Deadline(seconds))


def test_the_key_is_what_decides_the_answer(make_app, keys, configure):
    keys("anthropic")
    models = make_app().models

    def key(model="claude-opus-4-7", seconds=300, sample=0, **changes):
        return models.prepare(model, replace(PROMPT, **changes), seconds).digest(sample)

    different = [
        key(),
        key(model="claude-sonnet-4-6"),
        key(sample=1),
        key(system="Be thorough."),
        key(messages=({"role": "user", "content": "Snow?"},)),
        key(schema={"type": "object"}),
        key(effort="low"),
        key(tools=({"name": "search", "description": "", "input_schema": {"type": "object"}},)),
    ]
    assert len(set(different)) == len(different)
    assert key(seconds=3) == key()
    configure(ANTHROPIC_BASE_URL="http://127.0.0.1:1/another")
    assert make_app().models.prepare("claude-opus-4-7", PROMPT, 300).digest(0) != key()


def test_another_variant_or_run_reuses_a_reply_and_still_counts_its_cost(journal):
    model = Model()
    ask(journal(), model)
    resumed = ask(journal(JournalScope("run", attempt=2)), model)
    others = [ask(journal(variant_hash="other"), model), ask(journal(JournalScope("later")), model)]

    assert model.draws == 1
    assert (resumed.stored, resumed.reused, resumed.micros) == (True, False, 70)
    assert [(found.reused, found.micros) for found in others] == [(True, 70)] * 2


def test_a_fresh_run_draws_anew_but_shares_with_itself(journal):
    model, fresh = Model(), JournalScope("fresh", fresh=True)
    scopes = [RUN, fresh, fresh, replace(fresh, attempt=2), JournalScope("another", fresh=True), RUN]

    assert [ask(journal(scope), model).value.text for scope in scopes] == ["1", "2", "2", "2", "3", "1"]


def test_with_no_scope_a_reply_lasts_for_one_forecast(journal):
    model, forecast = Model(), journal(None)
    readers = [forecast, forecast, journal(None), journal()]

    assert [ask(reader, model).value.text for reader in readers] == ["1", "1", "2", "3"]


@pytest.mark.parametrize("stop", [StopReason.CUT_OFF, StopReason.REFUSED])
def test_an_incomplete_reply_is_drawn_again_a_bounded_number_of_times(journal, stop):
    model = Model(stop)
    ask(journal(), model)
    ask(journal(variant_hash="other"), model)
    assert model.draws == 2

    for attempt in range(2, 12):
        ask(journal(JournalScope("run", attempt)), model)
    assert model.draws == DRAWS_PER_SCOPE

    model.stop = StopReason.DONE
    assert [ask(journal(JournalScope("later", n)), model).value.whole for n in (1, 2)] == [False, True]


def test_a_reply_that_a_forecaster_failed_on_is_drawn_again_at_its_next_resume(journal):
    model, first = Model(), journal()
    first.reject(ask(first, model).key)
    resume = JournalScope("run", attempt=2)
    readers = [journal(), journal(resume, variant_hash="other"), journal(resume), journal(resume)]

    assert [ask(reader, model).value.text for reader in readers] == ["1", "1", "2", "2"]


def test_a_forecaster_that_always_fails_stops_buying_replies(journal):
    model = Model()
    for attempt in range(1, 20):
        forecast = journal(JournalScope("run", attempt))
        forecast.reject(ask(forecast, model).key)

    assert model.draws == DRAWS_PER_SCOPE


def test_a_failed_call_stores_nothing(journal):
    def down():
        raise ServiceError("down")

    with pytest.raises(ServiceError):
        ask(journal(), down)

    assert not ask(journal(), Model()).stored


def test_forecasts_that_ask_at_once_pay_once(journal):
    model, together = Model(), threading.Barrier(8)

    def forecast(number):
        together.wait()
        return ask(journal(question_id=str(number)), model).value.text

    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(forecast, range(8))) == {"1"}


def test_the_wait_for_the_same_request_ends_at_the_deadline(journal):
    def slow():
        with pytest.raises(OutOfTime):
            ask(journal(question_id="second"), Model(), seconds=0.01)
        return Reply("first")

    assert ask(journal(), slow).value.text == "first"


def test_a_variant_counts_a_reply_once_over_its_horizons(journal):
    model = Model()

    def horizon(name, attempt=1, **reader):
        scope = JournalScope("run", attempt)
        return ask(journal(scope, question_id=name, has_other_horizons=True, **reader), model).micros

    horizon("7 days")
    assert (horizon("30 days"), horizon("30 days", 2), horizon("7 days", 2)) == (0, 0, 70)
    assert (horizon("30 days", variant_hash="other"), model.draws) == (70, 1)


def test_an_events_clock_is_fixed_when_it_first_starts(journal, clock):
    first, later = clock.now(), clock.now() + timedelta(days=1)
    journal().started_at(first)

    assert journal(JournalScope("run", 2), question_id="another horizon").started_at(later) == first
    assert journal(event_id="other").started_at(later) == later
    assert journal(None).started_at(later) == later


def test_what_an_event_read_is_given_back_in_its_run_alone(journal):
    versions = itertools.count(1)

    def read(forecast):
        key = forecast.event_key("page")
        return forecast.read(Page, key, lambda: Page(str(next(versions))), Deadline(30)).value.text

    scopes = [RUN, JournalScope("run", 2), JournalScope("later")]
    assert [read(journal(scope)) for scope in scopes] == ["1", "1", "2"]


@pytest.mark.parametrize("damaged", [{"record": '{"format":1,"reply":{"te'}, {"record": "[]"}, {}])
def test_a_damaged_entry_is_a_miss_and_is_replaced(journal, store, damaged):
    model = Model()
    store.table.write(Put("cache#journal#request", "value", damaged), Put("cache#page", "value", damaged))
    pages = [journal().read(Page, "page", lambda n=n: Page(n), Deadline(30)).value.text for n in "ab"]

    assert [ask(journal(), model).value.text for _ in range(2)] == ["1", "1"]
    assert pages == ["a", "a"]


def test_a_truncated_file_of_a_long_reply_is_a_miss(journal, home):
    model = Model(padding=MAX_INLINE_BYTES)
    ask(journal(), model)
    (file,) = (home / "cache").rglob("*.json")
    file.write_bytes(file.read_bytes()[:1000])

    assert [ask(journal(), model).value.text.strip() for _ in range(2)] == ["2", "2"]
