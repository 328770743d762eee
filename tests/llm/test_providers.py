"""Which service a model's calls go to, in what form, and how its refusals are read."""

import json
from pathlib import Path

import pytest

from foresay.domain.errors import InputError, KeyRejected, ServiceError
from foresay.llm.chat import schema_of
from foresay.runtime import retry
from foresay.services.http import connection_failure
from tests.fakes.models import KEY
from tests.fakes.server import Response
from tests.samples import MATCH

OPUS = "claude-opus-4-7"
P_YES = schema_of(p_yes={"type": "number"})
QUESTION = "Question: Will it rain?"


@pytest.fixture
def llama(home, world):
    """Add a local model to models.toml, with any more lines given."""

    def add(*lines):
        home.mkdir(exist_ok=True)
        row = ["[llama]", 'provider = "local"', "price = [0, 0]", f'base_url = "{world.url}/local/v1"']
        (home / "models.toml").write_text("\n".join([*row, *lines]))

    return add


def spent(app):
    return app.ledger.balance(app.public_budget()).spent


@pytest.mark.parametrize(
    ("keyed", "model", "service"),
    [
        (["anthropic"], OPUS, "anthropic"),
        (["anthropic", "bedrock"], OPUS, "bedrock"),
        (["openai", "openrouter"], "gpt-5.2", "openai"),
        (["openrouter"], "gpt-5.2", "openrouter"),
    ],
)
def test_the_settings_choose_the_service(make_app, keys, world, send, prompt, keyed, model, service):
    keys(*keyed)
    reply = send(make_app(), model, prompt())

    assert (reply.text, reply.cost_micros) == ("0.7", world.models.bill)
    assert [request.service for request in world.requests] == [service]


def test_bedrock_needs_no_key_and_makes_panel_the_default(forecast, keys, world):
    keys("bedrock")
    made = forecast(MATCH, None).forecast

    assert (made.variant, made.status != "fallback") == ("panel", True)
    assert {call.path for call in world.calls("bedrock")} == {f"/model/global.anthropic.{OPUS}/invoke"}


@pytest.mark.parametrize(
    ("model", "needs"),
    [(OPUS, "ANTHROPIC_API_KEY"), ("gpt-5.2", "OPENAI_API_KEY or OPENROUTER_API_KEY"), ("llama", "MY_KEY")],
)
def test_a_missing_key_is_named(make_app, llama, model, needs):
    llama('key_variable = "MY_KEY"')
    with pytest.raises(KeyRejected, match=f"{model} needs {needs}, which"):
        make_app().models.require(model)


def test_a_models_own_key_comes_from_dotenv_and_is_never_quoted(foresay, llama, world):
    llama('key_variable = "MY_KEY"')
    Path(".env").write_text("MY_KEY=my-own-key-0123\n")
    Path("event.json").write_text(json.dumps(MATCH))
    world.models.answer = lambda asked: Response({"error": "my-own-key-0123 has expired"}, 401)
    ran = foresay("predict", "event.json", "--variant", "opus_47:model=llama")

    assert world.calls("local")[0].headers["authorization"] == "Bearer my-own-key-0123"
    trace = foresay("traces", "show", ran.json["trace_id"]).out
    assert "refused MY_KEY" in trace and "[secret] has expired" in trace
    assert "my-own-key" not in ran.out + ran.err + trace


def test_a_local_server_is_not_sent_openais_key(make_app, keys, llama, world, send, prompt):
    keys("openai")
    llama()
    send(make_app(), "llama", prompt())

    assert KEY not in str(world.calls("local")[0].headers)


@pytest.mark.parametrize("variant", ["panel:model=claude-opus-4-6,effort=xhigh", "gpt52:effort=max"])
def test_an_effort_that_a_model_lacks_is_refused_before_spending(foresay, keys, world, variant):
    keys("anthropic", "openai", "tavily")
    Path("event.json").write_text(json.dumps(MATCH))
    ran = foresay("predict", "event.json", "--variant", variant)

    assert (ran.code, world.requests) == (2, [])
    assert "use one of: low, medium, high" in ran.json["error"]["message"]


def test_a_models_settings_are_sent(make_app, llama, world, send, prompt):
    llama("temperature = 0", "max_tokens = 900", 'max_tokens_field = "max_tokens"', "extra = { top_k = 40 }")
    send(make_app(), "llama", prompt())

    body = world.calls("local")[0].json
    assert (body["temperature"], body["max_tokens"], body["top_k"]) == (0, 900, 40)
    assert "max_completion_tokens" not in body


def test_sampling_settings_are_in_the_journals_key_and_time_and_caching_are_not(make_app, llama, prompt):
    def digest(*lines, seconds=60, cache=False):
        llama(*lines)
        asked = prompt(schema=P_YES, effort="high", cache=cache)
        return make_app().models.prepare("llama", asked, seconds).digest(0)

    settings = ["", "temperature = 0", "max_tokens = 900", "extra = { top_k = 40 }", "json_schema = false"]
    assert len({digest(line) for line in settings}) == len(settings)
    assert digest() == digest(seconds=1) == digest(cache=True)


def test_a_provider_may_be_typed_as_its_maker_spells_it(make_app, llama):
    llama("[other]", 'provider = "OpenAI"', "price = [1, 2]")

    assert make_app().models.table["other"].provider == "openai"


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("extra = { n = 5 }", "extra: cannot set n"),
        ('key_variable = "sk-pasted-key"', "key_variable"),
        ("context_tokens = 0", "context_tokens"),
        ("[other]\nprovider = 'acme'", "provider: must be one of anthropic"),
    ],
)
def test_a_bad_row_is_refused_by_name(make_app, llama, line, cause):
    llama(line)
    with pytest.raises(InputError, match=cause) as refusal:
        make_app().models.table["llama"]
    assert "sk-pasted" not in str(refusal.value) and "dot" not in str(refusal.value)


@pytest.mark.parametrize(("setting", "refusals"), [("", 1), ("json_schema = false", 0)])
def test_a_server_that_takes_no_schema_is_told_it(make_app, llama, world, send, prompt, setting, refusals):
    llama(setting)
    world.models.takes_schemas = False
    app = make_app()
    replies = [send(app, "llama", prompt(QUESTION, schema=P_YES)) for _ in range(3)]

    assert all("p_yes" in json.loads(reply.text) for reply in replies)
    assert len(world.calls("local")) == 3 + refusals


def test_one_bad_schema_does_not_turn_off_the_others(make_app, keys, world, send, prompt):
    keys("anthropic")
    app, bounded = make_app(), schema_of(p_yes={"type": "number", "maximum": 1})
    for schema in (P_YES, bounded, P_YES):
        send(app, OPUS, prompt(QUESTION, schema=schema))

    assert [asked.enforced for asked in world.models.asked] == [True, False, True]


@pytest.mark.parametrize(("chunks", "said"), [(True, "0.654321"), (False, "<think>0.1?</think>\n0.654321")])
def test_the_answer_is_read_without_the_thinking(make_app, llama, world, send, prompt, chunks, said):
    llama()
    world.models.sends_chunks, world.models.answer = chunks, lambda asked: said

    assert send(make_app(), "llama", prompt()).text == "0.654321"


def test_a_prompt_that_fits_is_given_no_more_room_than_the_context_has(make_app, llama, world, send, prompt):
    llama("context_tokens = 4000")
    world.models.context_tokens = 4000
    app = make_app()

    assert [app.models.fits("llama", prompt("x" * size)) for size in (3000, 6000)] == [True, False]
    assert send(app, "llama", prompt("x" * 6000)).whole


@pytest.mark.parametrize(
    ("status", "code"),
    [(400, "organization_on_hold"), (400, "cmek_key_disabled"), (429, "contract_spend_limit_reached")],
)
def test_a_fault_of_the_whole_account_stops_at_once(make_app, keys, world, send, prompt, status, code):
    keys("anthropic")
    error = {"type": "invalid_request_error", "message": "Call sales.", "details": {"error_code": code}}
    world.fail("anthropic", Response({"type": "error", "error": error}, status))
    app = make_app()

    with pytest.raises(KeyRejected, match="Call sales"):
        send(app, OPUS, prompt())
    assert (len(world.requests), spent(app)) == (1, 0)


@pytest.mark.parametrize("status", [402, 200])
def test_credit_that_other_calls_hold_is_waited_for(make_app, keys, world, send, prompt, status):
    keys("openrouter")
    error = {"code": 402, "message": "Retry soon.", "metadata": {"reason": "in_flight_budget_exhausted"}}
    world.fail("openrouter", Response({"error": error}, status))
    app = make_app()

    assert send(app, "gpt-5.2", prompt()).whole
    assert spent(app) == world.models.bill


@pytest.mark.parametrize(("service", "model"), [("anthropic", OPUS), ("openai", "gpt-5.2")])
@pytest.mark.parametrize(("status", "billed"), [(504, True), (529, False), (400, False)])
def test_only_a_failure_after_work_is_booked(
    make_app, keys, world, send, prompt, service, model, status, billed
):
    keys(service)
    world.chaos = lambda request: Response({"error": {"message": "In its own words."}}, status)
    app = make_app()

    with pytest.raises(ServiceError, match="In its own words"):
        send(app, model, prompt())
    assert (spent(app) > 0) is billed


@pytest.mark.parametrize(("service", "model"), [("anthropic", OPUS), ("openai", "gpt-5.2")])
def test_a_connection_that_is_reset_at_once_is_not_booked(
    make_app, keys, world, send, prompt, service, model
):
    keys(service)
    world.fail(service, "reset")
    app = make_app()

    assert send(app, model, prompt()).cost_micros == spent(app) == world.models.bill


def test_a_message_is_sent_as_anthropics_own_sdk_would_send_it(make_app, keys, world, send, prompt):
    import anthropic

    keys("anthropic")
    send(make_app(), OPUS, prompt(QUESTION, schema=P_YES))
    (ours,) = world.requests
    with anthropic.Anthropic(api_key=KEY, base_url=f"{world.url}/anthropic") as sdk:
        sdk.messages.create(**ours.json)

    def essentials(request):
        names = ("authorization", "x-api-key", "anthropic-version", "anthropic-beta", "content-type")
        return request.method, request.target, request.json, [request.headers.get(name) for name in names]

    assert essentials(ours) == essentials(world.requests[1])


def test_a_gateways_own_headers_are_sent_as_the_sdk_sends_them(
    make_app, keys, configure, world, send, prompt
):
    keys("anthropic")
    configure(ANTHROPIC_CUSTOM_HEADERS="X-Team: forecasts\nX-Route:eu:west\nnot a header")
    send(make_app(), OPUS, prompt())

    assert (world.requests[0].headers["x-team"], world.requests[0].headers["x-route"]) == (
        "forecasts",
        "eu:west",
    )


@pytest.mark.parametrize(("service", "model"), [("anthropic", OPUS), ("openai", "gpt-5.2")])
def test_a_page_in_place_of_a_reply_is_quoted_without_the_key(
    make_app, keys, world, send, prompt, service, model
):
    keys(service)
    world.chaos = lambda request: Response(f"<h1>Sign in to the proxy to use {KEY}</h1>")

    with pytest.raises(ServiceError, match=r"Sign in to the proxy to use \[secret\]"):
        send(make_app(), model, prompt())


@pytest.mark.parametrize(("status", "billed"), [(500, True), (503, True), (529, False), (429, False)])
def test_a_server_error_that_comes_late_may_follow_billed_work(
    make_app, keys, world, send, prompt, monkeypatch, status, billed
):
    keys("anthropic")
    monkeypatch.setattr(retry, "LATE_ERROR_S", 0)
    world.fail("anthropic", Response("upstream closed", status))
    app = make_app()
    send(app, OPUS, prompt())

    assert (spent(app) > world.models.bill) is billed


@pytest.mark.parametrize(
    "setting", [{"ANTHROPIC_CUSTOM_HEADERS": "X-Team: “a”"}, {"ANTHROPIC_BASE_URL": "http://127.0.0.1:port"}]
)
def test_a_request_that_cannot_be_built_is_not_booked(make_app, keys, configure, send, prompt, setting):
    keys("anthropic")
    configure(**setting)
    app = make_app()

    with pytest.raises(ServiceError, match="could not be reached"):
        send(app, OPUS, prompt())
    assert spent(app) == 0


def test_a_reply_that_never_comes_is_out_of_time_whichever_clock_notices():
    import httpx

    error = connection_failure("anthropic", httpx.ReadTimeout("timed out"), 9.0)

    assert (str(error), error.code, error.may_be_billed) == (
        "anthropic did not finish in time",
        "out_of_time",
        True,
    )


@pytest.mark.parametrize(("service", "model"), [("anthropic", OPUS), ("openai", "gpt-5.2")])
def test_an_unknown_model_is_not_blamed_on_the_key_alone(make_app, keys, world, send, prompt, service, model):
    keys(service)
    world.fail(service, Response({"error": {"message": "no such model"}}, 404))

    with pytest.raises(KeyRejected, match="Check the model's name"):
        send(make_app(), model, prompt())


@pytest.mark.parametrize(
    ("after_thinking", "read"),
    [
        ("<|end|><|start|>assistant<|channel|>final<|message|>0.8<|return|>", "0.8"),
        ('<|end|><|start|>assistant<|channel|>final <|constrain|>json<|message|>{"p": 1}', '{"p": 1}'),
        (" but", ""),
    ],
)
def test_only_the_final_channel_of_a_raw_reply_is_read(
    make_app, llama, world, send, prompt, after_thinking, read
):
    llama()
    world.models.answer = lambda asked: '<|channel|>analysis<|message|>{"Ash": 0.3}' + after_thinking

    assert send(make_app(), "llama", prompt()).text == read
