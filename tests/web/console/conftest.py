import pytest
from fastapi.testclient import TestClient

from foresay.web.site import create_site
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
