"""The console runs the forecasters that an operator put in place, and no code that a request names."""

import json
from pathlib import Path

import pytest

from tests.samples import write_news_forecaster, yes_no_events


@pytest.fixture
def past(foresay):
    Path("past.json").write_text(json.dumps(yes_no_events(1)))
    assert foresay("datasets", "add", "past.json", "--name", "past").code == 0


def test_a_stored_variant_is_listed_and_priced(api, past, home):
    write_news_forecaster(home / "variants")
    (home / "variants/broken.toml").write_text('forecaster = "absent.py:forecast"')

    listed = [variant["name"] for variant in api.get("/runs").json()["known_variants"]]
    assert "news.toml" in listed
    assert "broken.toml" not in listed
    assert api.post("/estimate", json={"dataset": "past", "variants": ["news.toml"]}).status_code == 200


@pytest.mark.parametrize("route", ["/estimate", "/runs"])
@pytest.mark.parametrize(
    "variant",
    [
        "{file}:forecast",
        "marker:forecast",
        "baseline:forecaster={file}:forecast",
        "panel:forecaster=marker:forecast",
        "{folder}/marker.toml",
        "../../marker.toml",
        {"name": "x", "forecaster": "marker:forecast"},
    ],
)
def test_a_request_cannot_name_code(api, past, tmp_path, monkeypatch, route, variant):
    file = tmp_path / "marker.py"
    file.write_text("open('imported', 'w')\ndef forecast(question, ctx): ...")
    (tmp_path / "marker.toml").write_text('forecaster = "marker.py:forecast"')
    monkeypatch.syspath_prepend(tmp_path)
    named = variant.format(file=file, folder=tmp_path) if isinstance(variant, str) else variant

    assert api.post(route, json={"dataset": "past", "variants": [named]}).status_code == 422
    assert not Path("imported").exists()
