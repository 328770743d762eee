import json
import subprocess
import sys

import pytest

from tests.samples import past_events


@pytest.fixture
def events(tmp_path, keys):
    keys("anthropic")
    return lambda count: (tmp_path / "past.json").write_text(json.dumps(past_events(count)))


# A suite that was started in the background hands an ignored SIGINT down to its children.
AT_A_TERMINAL = """
import signal
from foresay.cli.main import main
signal.signal(signal.SIGINT, signal.default_int_handler)
main()
"""


@pytest.fixture
def start():
    started = []

    def in_its_own_process(*arguments):
        command = [sys.executable, "-c", AT_A_TERMINAL, *map(str, arguments), "--json"]
        started.append(subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True))
        return started[-1]

    yield in_its_own_process
    for process in started:
        process.kill()
        process.communicate()
