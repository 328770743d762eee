import json
import shutil
from pathlib import Path

import pytest

from foresay.storage.protocols import Put
from tests.web.console.driving import PAGES, forecast, words


@pytest.fixture(autouse=True)
def released_store(home):
    shutil.copytree(Path(__file__).parents[2] / "stored" / "format-1", home)


def test_what_the_first_release_stored_is_shown(api, browser):
    traces = api.get("/predictions").json()["traces"]
    assert len(traces) == 9
    for trace in traces:
        assert trace["title"] in words(browser.get(f"/observatory/{trace['trace_id']}"))
    for path in PAGES:
        assert browser.get(path).status_code == 200


def test_a_fallback_that_was_indexed_without_its_reasons_shows_its_cause(console, browser):
    forecast(console.app, {"title": "Rain?"}, "panel:model=gpt-5.5")
    table = console.app.store.table
    (row,) = table.rows("traces#fallback")
    record = json.loads(row.text("record"))
    del record["reasons"], record["cause"]
    table.write(Put("traces#fallback", row.key, {"record": json.dumps(record)}))
    assert "fallback a key is missing" in words(browser.get("/predictions?status=fallback"))
