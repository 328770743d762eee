"""Python loads this as a bot starts. It sets the bot's clock to the cutoff, and watches its connections.

It runs in the bot's own environment, so it imports nothing of Foresay's, and suits any Python from 3.8.
"""

import ctypes
import datetime
import gc
import importlib.machinery
import importlib.util
import os
import sys
import time
from typing import Any


def _report(line: str) -> None:
    with open(os.environ["FORESAY_BOT_LOG"], "a") as log:  # noqa: PTH123 - pathlib is slow to import
        log.write(line + "\n")


def _set_clock(cutoff: float) -> None:
    """Stop the date at the cutoff, so that prompts repeat. `time.time` runs on from it, for timeouts."""
    real, offset = time.time, cutoff - time.time()
    local, utc, written = time.localtime, time.gmtime, time.strftime
    vars(time).update(
        time=lambda: real() + offset,
        time_ns=lambda: int((real() + offset) * 1e9),
        localtime=lambda at=None: local(cutoff if at is None else at),
        gmtime=lambda at=None: utc(cutoff if at is None else at),
        strftime=lambda form, at=None: written(form, at or local(cutoff)),
        ctime=lambda at=None: time.asctime(local(cutoff if at is None else at)),
    )
    # The classes are changed in place, since libraries check for the very class that Python has.
    stopped: Any = {
        (datetime.date, "today"): lambda kind: kind.fromtimestamp(cutoff),
        (datetime.datetime, "now"): lambda kind, tz=None: kind.fromtimestamp(cutoff, tz),
        (datetime.datetime, "utcnow"): lambda kind: kind(*utc(cutoff)[:6]),
    }
    for (kind, name), method in stopped.items():
        gc.get_referents(vars(kind))[0][name] = classmethod(method)
        ctypes.pythonapi.PyType_Modified(ctypes.py_object(kind))
    _report("clock")


def _watch(gateway: str, refuse: bool) -> None:
    def hook(event: str, arguments: "tuple[object, ...]") -> None:
        address = arguments[1] if event in ("socket.connect", "socket.sendto") else None
        if not isinstance(address, tuple):
            return
        if f"http://{address[0]}:{address[1]}" == gateway:
            _report("calls")
            return
        _report(f"connect {address[0]}:{address[1]}")
        if refuse:
            raise PermissionError("an estimate refuses connections past Foresay's gateway")

    sys.addaudithook(hook)
    _report("watched")


def _run_the_hidden_one() -> None:
    """Run the environment's own `sitecustomize`, which this one comes before."""
    others = [folder for folder in sys.path if folder != os.path.dirname(__file__)]  # noqa: PTH120
    found = importlib.machinery.PathFinder.find_spec("sitecustomize", others)
    if found and found.loader:
        found.loader.exec_module(importlib.util.module_from_spec(found))


if __name__ == "sitecustomize":
    _run_the_hidden_one()
    if os.environ.get("FORESAY_CUTOFF"):
        _set_clock(float(os.environ["FORESAY_CUTOFF"]))
    _watch(os.environ["FORESAY_GATEWAY_URL"], bool(os.environ.get("FORESAY_DRY_RUN")))
