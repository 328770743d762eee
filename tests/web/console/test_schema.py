import schemathesis
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error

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
