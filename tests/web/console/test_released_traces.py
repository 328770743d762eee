import shutil
from pathlib import Path

import pytest

from tests.web.console.driving import PAGES, words


@pytest.fixture(autouse=True)
def released_store(home):
    shutil.copytree(Path(__file__).parents[2] / "stored" / "format-1", home)


def test_what_the_first_release_stored_is_shown(api, browser):
    traces = api.get("/predictions").json()["traces"]
    assert len(traces) == 9
    for trace in traces:
        assert trace["title"] in words(browser.get(f"/observatory/{trace['trace_id']}"))
        assert bool(trace["reasons"]) == (trace["status"] != "ok")
    for path in PAGES:
        assert browser.get(path).status_code == 200
