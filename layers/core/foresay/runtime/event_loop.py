"""The one event loop that serves async forecasters, since real bots share semaphores between questions."""

import threading
from collections.abc import Awaitable, Callable
from functools import cache
from typing import TYPE_CHECKING, TypeVar

from foresay.runtime.outside_calls import owned_by
from foresay.runtime.threads import spawn

if TYPE_CHECKING:
    import asyncio

T = TypeVar("T")
_starting = threading.Lock()


def run_async(awaitable: Awaitable[T], seconds: float) -> T:
    """Run an awaitable on the shared loop and wait for it. It is cancelled after `seconds`."""
    import asyncio

    async def bounded() -> T:
        try:
            async with asyncio.timeout(seconds):
                return await awaitable
        except SystemExit as error:
            # It would end the loop for every forecast.
            raise RuntimeError(f"it called exit({error.code!r})") from error

    with _starting:
        loop = _loop()
    return asyncio.run_coroutine_threadsafe(bounded(), loop).result()


def in_thread(call: Callable[[], T]) -> Awaitable[T]:
    """Start a blocking call on a thread of its own, and return what awaits it."""
    import asyncio

    return asyncio.wrap_future(spawn(call))


@cache
def _loop() -> "asyncio.AbstractEventLoop":
    import asyncio

    with owned_by(None):
        loop = asyncio.new_event_loop()
        threading.Thread(target=loop.run_forever, name="forecasters", daemon=True).start()
    return loop
