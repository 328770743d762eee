import re

import pytest
import schemathesis
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error

from foresay.web.schemas import Reply
from tests.web.console.driving import BEARER, FREE, HTML, JSON, replayed, upload


def test_the_description_covers_the_public_api(api):
    described = api.get("/openapi.json").json()

    def body_of(path):
        reference = described["paths"][path]["post"]["requestBody"]["content"]["application/json"]["schema"]
        return described["components"]["schemas"][reference["$ref"].rpartition("/")[2]]

    assert body_of("/predict")["required"] == ["title"]
    assert body_of("/v1/chat/completions")["required"] == ["messages"]
    assert "security" in described["paths"]["/runs"]["post"]
    assert "security" not in described["paths"]["/predict"]["post"]


def test_every_schema_that_is_referred_to_is_published(api):
    described = api.get("/openapi.json")
    referred = set(re.findall(r'"#/components/schemas/([^"]+)"', described.text))

    assert {"Order", "EventBody", "ChatRequest", "Reply"} <= referred
    assert referred <= set(described.json()["components"]["schemas"])


def test_the_description_marks_exactly_the_routes_that_need_the_token(console, api):
    for path, operations in api.get("/openapi.json").json()["paths"].items():
        for method, operation in operations.items():
            refused = console.client().request(method, path).status_code == 401 and path != "/login"
            assert operation.get("security") == ([{"operator": []}] if refused else None), path


def test_a_reply_matches_its_published_schema(api):
    reply = api.post("/predict", json={"title": "Rain?"}).json()
    assert Reply.model_validate(reply).model_dump(exclude_unset=True) == reply


def test_no_generated_request_gets_a_server_error(console, api):
    upload(api)
    replayed(api, FREE | {"limit": 2, "run_id": "0"})
    schema = schemathesis.openapi.from_asgi("/openapi.json", console.site, headers=BEARER)
    operations, statuses = [result.ok() for result in schema.get_all_operations()], set()
    assert len(operations) > 20

    for operation in operations:
        cases = st.one_of([operation.as_strategy(generation_mode=mode) for mode in GenerationMode])

        @settings(max_examples=4, phases=[Phase.generate], database=None)
        @given(cases, st.sampled_from([JSON, HTML]))
        def call(case, accept):
            response = case.call(headers=BEARER | accept)
            statuses.add(response.status_code)
            case.validate_response(response, checks=[not_a_server_error])

        call()
    assert {200, 404, 422} <= statuses


@pytest.mark.parametrize("path", ["/predict", "/try"])
def test_a_reply_names_the_keys_that_were_not_read(api, path):
    body = {"question": "Rain?", "options": ["Wet", "Dry"], "crowed": {"Wet": 0.9}, "notes": None}
    assert Reply.model_validate(api.post(path, json=body).json()).unread_keys == ["crowed"]
    assert len(api.post(path, json=body | {f"key{n}": n for n in range(500)}).json()["unread_keys"]) == 20
