"""The one retry policy."""

import random
import time
from collections.abc import Callable, Mapping
from typing import TypeVar

from foresay.domain.errors import OutOfTime, ServiceError
from foresay.runtime.deadline import Deadline

ATTEMPTS = 3
FIRST_BACKOFF_S = 0.4

T = TypeVar("T")


def retrying(attempt: Callable[[], T], deadline: Deadline, attempts: int = ATTEMPTS) -> T:
    """Repeat after transient failures, with jitter, for as long as the deadline allows."""
    tried = 0
    while True:
        if deadline.remaining <= 0:
            raise OutOfTime("the deadline passed")
        try:
            return attempt()
        except ServiceError as error:
            tried += 1
            # A single attempt may run out of its own, shorter time.
            if not (error.transient or isinstance(error, OutOfTime)) or tried == attempts:
                raise
            if error.retry_after is not None and deadline.max_wait_s is not None:
                deadline.check_queue(error.retry_after, str(error))
                with deadline.queueing():
                    time.sleep(error.retry_after)
                continue
            backoff = FIRST_BACKOFF_S * 2 ** (tried - 1) * random.uniform(0.5, 1)
            pause = backoff if error.retry_after is None else error.retry_after
            if pause >= deadline.remaining:
                raise
            time.sleep(pause)


def failure(service: str, status: int, headers: Mapping[str, str], detail: str) -> ServiceError:
    transient = status in (408, 409, 429) or status >= 500
    message = f"{service} answered {status}: {detail}"
    return ServiceError(message, status=status, transient=transient, retry_after=_retry_after(headers))


def _retry_after(headers: Mapping[str, str]) -> float | None:
    for name, scale in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        try:
            return min(3600.0, max(0.0, float(headers[name]) * scale))
        except (KeyError, ValueError):
            continue
    return None
