"""The HTTP server behind `foresay serve`, which does not exit in the middle of a paid call."""

import asyncio
import socket
from collections.abc import Callable

import uvicorn

from foresay.backtest.runners.protocol import INTERRUPTED
from foresay.wiring import App

_POLL_S = 0.1


class Server(uvicorn.Server):
    """Serves the site. Asked to exit, it first stops its runs and lets their calls in flight finish.

    It goes on serving meanwhile, so that a run's page can say what it waits for. A second Ctrl-C exits.
    """

    def __init__(self, config: uvicorn.Config, app: App, notify: Callable[[str], None]) -> None:
        super().__init__(config)
        self._app = app
        self._notify = notify

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        under_way, stopped = self._app.local_runner.under_way, set[str]()
        while under_way and not self.force_exit:
            # A run that is started or resumed during the wait is stopped too.
            for run_id in under_way.copy():
                if run_id not in stopped or not self._app.runs.stop_request(run_id):
                    self._stop(run_id)
                    stopped.add(run_id)
            await asyncio.sleep(_POLL_S)
        await super().shutdown(sockets)

    def _stop(self, run_id: str) -> None:
        self._app.runs.ask_to_stop(run_id, INTERRUPTED)
        self._notify(f"Stopping {run_id} once its calls in flight have finished. Ctrl-C again abandons them.")
