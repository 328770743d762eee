"""Fixtures that all tests share: an empty home, the fake services, and ways to run Foresay."""

import gc
import ipaddress
import json
import os
import re
import socket
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from foresay.api.predicting import answer_event
from foresay.cli.main import run
from foresay.runtime import retry
from foresay.settings import read_settings
from foresay.storage.local import local_store
from foresay.wiring import App
from tests.fakes.clock import FakeClock
from tests.fakes.server import Server
from tests.fakes.world import World

pytest_plugins = ["tests.aws.fixtures"]

SHARED = Path(__file__).parents[2] / "shared" / "data"
_SETTING = re.compile(
    r"FORESAY_|AWS_|ARENA_|PA_|ANTHROPIC_|.*_API_KEY|.*_BASE_URL|(HTTPS?|ALL)_PROXY", re.IGNORECASE
)

settings.register_profile("seeded", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
settings.load_profile("seeded")
# Collect garbage as seldom as the command does.
gc.set_threshold(200_000, 50)


def pytest_collection_finish():
    """Spare the garbage collector the libraries and the tests, which live to the end."""
    gc.freeze()


def _require_loopback(host):
    try:
        allowed = host in (None, "localhost") or ipaddress.ip_address(host).is_loopback
    except ValueError:
        allowed = False
    if not allowed:
        # Not an Exception, so that no fallback in the product can swallow it.
        pytest.fail(f"tests may reach only loopback, not {host!r}")


@pytest.fixture(scope="session", autouse=True)
def loopback_only(tmp_path_factory):
    """Keep tests off the network and away from the developer's own settings."""
    connect, resolve = socket.socket.connect, socket.getaddrinfo

    def guarded_connect(self, address):
        if self.family != socket.AF_UNIX:
            _require_loopback(address[0])
        return connect(self, address)

    def guarded_resolve(host, *args, **kwargs):
        _require_loopback(host)
        return resolve(host, *args, **kwargs)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(socket.socket, "connect", guarded_connect)
        patch.setattr(socket, "getaddrinfo", guarded_resolve)
        for name in filter(_SETTING.match, list(os.environ)):
            patch.delenv(name)
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("AWS_ACCESS_KEY_ID", "testing")
        patch.setenv("AWS_SECRET_ACCESS_KEY", "testing")
        patch.setenv("AWS_DEFAULT_REGION", "us-east-1")
        # Each new HTTP client would load the certificate bundle, which loopback never needs.
        patch.delenv("SSL_CERT_FILE", raising=False)
        patch.setenv("SSL_CERT_DIR", str(tmp_path_factory.mktemp("certificates")))
        patch.setattr(retry, "FIRST_BACKOFF_S", 0.002)
        yield


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Give each test an empty store, and a working folder with no .env in it."""
    monkeypatch.setenv("FORESAY_HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    return tmp_path / "home"


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("the public data sets are not beside this checkout; see docs/architecture.md")
    return SHARED


@pytest.fixture
def clock():
    return FakeClock()


@pytest.fixture
def store(home, clock):
    return local_store(home, clock)


@pytest.fixture
def server():
    fake = Server()
    yield fake
    fake.close()


@pytest.fixture
def world(configure):
    """Start a fake of every outside service. No key is set until `keys` is called."""
    fake = World()
    configure(**fake.environment())
    yield fake
    fake.close()


@pytest.fixture
def configure(monkeypatch):
    def set_settings(**settings):
        for name, value in settings.items():
            monkeypatch.setenv(name, str(value))

    return set_settings


@pytest.fixture
def ample_time(configure):
    """Give a forecast the time that a planner and a critic need at a real model's speed."""
    configure(FORESAY_DEADLINE_S=120)


@pytest.fixture
def keys(world, configure):
    """Give Foresay a key for each service named."""
    return lambda *services: configure(**world.environment(*services))


@pytest.fixture
def make_app(world):
    return lambda clock=None: App(read_settings(), clock, own_files=True)


@dataclass
class Ran:
    """A finished command's exit code and output."""

    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def ok(self):
        assert self.code == 0, self.err
        return self.json


@pytest.fixture
def foresay(world, capsys):
    """Run a command in this process, with --json unless told otherwise."""

    def command(*arguments, as_json=True):
        capsys.readouterr()
        code = run([*map(str, arguments), *["--json"] * as_json])
        return Ran(code, *capsys.readouterr())

    return command


@pytest.fixture
def forecast(make_app):
    """Answer one event as `foresay predict` does, and give its stored trace."""

    def answer(event, variant, *, as_of=None, since=None, clock=None):
        app = make_app(clock)
        return app.traces.get(answer_event(app, event, variant, as_of, since).forecast.trace_id)

    return answer
