import json
import subprocess
import sys
import threading
from types import SimpleNamespace

import pytest
from fastapi.testclient import TestClient
from playwright.sync_api import sync_playwright

from foresay.web.site import create_site
from tests.fakes.models import by_the_schema
from tests.web.console.chromium import launch
from tests.web.console.driving import BEARER, HTML, JSON, TOKEN


class Console:
    """One site over one store. `reload` picks up changed settings, as a Lambda does."""

    def __init__(self, make_app):
        self._make_app = make_app
        self.reload()
        self.site = create_site(lambda: self.app)

    def reload(self, clock=None):
        self.app = self._make_app(clock)

    def client(self, headers=JSON, address="192.0.2.1", **options):
        return TestClient(self.site, headers=headers, client=(address, 1), follow_redirects=False, **options)


@pytest.fixture
def console(make_app, configure):
    configure(FORESAY_CONSOLE_TOKEN=TOKEN)
    return Console(make_app)


@pytest.fixture
def api(console):
    return console.client(BEARER | JSON)


@pytest.fixture
def browser(console):
    """Signed in, with a cookie."""
    client = console.client(HTML)
    assert client.post("/login", data={"token": TOKEN}).status_code == 303
    return client


@pytest.fixture
def tab():
    """Chromium reports each breach of the content security policy as a console error."""
    errors = []

    def note(message):
        # A refused form is a 422, which Chromium logs as well.
        if message.type == "error" and "status of 422" not in message.text:
            errors.append(message.text)

    with sync_playwright() as playwright, launch(playwright) as chromium:
        page = chromium.new_page()
        page.on("console", note)
        page.on("pageerror", lambda error: errors.append(str(error)))
        yield page
    assert errors == []


@pytest.fixture
def serve(world):
    started = []

    def start():
        command = [sys.executable, "-m", "foresay", "serve", "--port", "0", "--json"]
        started.append(subprocess.Popen(command, stdout=subprocess.PIPE))
        return json.loads(started[-1].stdout.readline()) | {"process": started[-1]}

    yield start
    for process in started:
        process.kill()
        process.communicate(timeout=20)


@pytest.fixture
def held_calls(world):
    """Make each model call wait. `asked` is set by the first, and setting `release` lets them answer."""
    held = SimpleNamespace(asked=threading.Event(), release=threading.Event())

    def answer(asked):
        held.asked.set()
        held.release.wait(60)
        return by_the_schema(asked)

    world.models.answer = answer
    yield held
    held.release.set()
