"""The retry policy that every outside call shares."""

import random
from collections.abc import Callable, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import TypeVar, cast

from tenacity import Future, RetryCallState, Retrying, retry_if_exception

from foresay.domain.errors import OutOfTime, ServiceError
from foresay.runtime.deadline import Deadline

ATTEMPTS = 3
RATE_LIMITED_ATTEMPTS = 8
FIRST_BACKOFF_S = 0.4
_MAX_BACKOFF_S = 15
# A gateway gave up on the service, which may have finished the work and billed it.
_GATEWAY_FAILURES = (408, 502, 504, 520, 524)
LATE_ERROR_S = 5
"""A server's error that takes this long may also follow billed work. An overload never does."""
_OVERLOADED = 529

T = TypeVar("T")


def retrying(attempt: Callable[[], T], deadline: Deadline, attempts: int = ATTEMPTS) -> T:
    """Call `attempt`, and call it again as `retries` allows."""
    return retries(deadline, attempts)(attempt)


def retries(deadline: Deadline, attempts: int = ATTEMPTS) -> Retrying:
    """Give attempts to loop over: another follows each transient failure, while the deadline allows.

    The pause is the service's `Retry-After`, or else a backoff that doubles, with jitter. When the attempts
    or the time run out, the last error is raised. A rate limit that names no wait costs nothing and soon
    passes, so it is tried more often, for 40 seconds at most.
    """

    def is_queued(state: RetryCallState) -> bool:
        return deadline.max_wait_s is not None and _last_error(state).retry_after is not None

    def should_stop(state: RetryCallState) -> bool:
        error, pause_s = _last_error(state), state.upcoming_sleep
        if state.attempt_number < attempts:
            return not is_queued(state) and pause_s >= deadline.remaining
        rate_limited = error.status == 429 and error.retry_after is None and attempts >= ATTEMPTS
        time_in_hand = pause_s < deadline.remaining / 4
        return not (rate_limited and time_in_hand and state.attempt_number < RATE_LIMITED_ATTEMPTS)

    def pause(state: RetryCallState) -> None:
        if is_queued(state):
            deadline.queue(state.upcoming_sleep, str(_last_error(state)))
        else:
            deadline.sleep(state.upcoming_sleep)

    return Retrying(
        before=lambda _: deadline.check(),
        retry=retry_if_exception(_is_retryable),
        wait=_pause_seconds,
        stop=should_stop,
        before_sleep=pause,
        sleep=lambda _: None,  # `pause` has slept already: it needs the error, which `sleep` is not given.
        reraise=True,
    )


def _is_retryable(error: BaseException) -> bool:
    """Tell whether to try again. An attempt that ran out of its own, shorter deadline is tried again."""
    return isinstance(error, OutOfTime) or (isinstance(error, ServiceError) and error.transient)


def _last_error(state: RetryCallState) -> ServiceError:
    return cast(ServiceError, cast(Future, state.outcome).exception())


def _pause_seconds(state: RetryCallState) -> float:
    backoff = min(_MAX_BACKOFF_S, FIRST_BACKOFF_S * 2.0 ** (state.attempt_number - 1)) * random.uniform(
        0.5, 1
    )
    retry_after = _last_error(state).retry_after
    return backoff if retry_after is None else retry_after


def failure(
    service: str, status: int, headers: Mapping[str, str], detail: str, seconds: float = 0
) -> ServiceError:
    """Build the error for an HTTP status that came after `seconds`.

    It says when to try again, and whether the call may be billed.
    """
    late = status >= 500 and status != _OVERLOADED and seconds >= LATE_ERROR_S
    transient = status in (408, 409, 429) or status >= 500
    return ServiceError(
        f"{service} answered {status}: {detail}",
        status=status,
        transient=transient,
        retry_after=_retry_after(headers),
        may_be_billed=late or status in _GATEWAY_FAILURES,
    )


def _retry_after(headers: Mapping[str, str]) -> float | None:
    """Return the wait that a response asks for, up to an hour."""
    with suppress(KeyError, ValueError, TypeError, OverflowError):
        return min(3600.0, max(0.0, _seconds_asked(headers)))
    return None


def _seconds_asked(headers: Mapping[str, str]) -> float:
    for name, scale in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        with suppress(KeyError, ValueError):
            return float(headers[name]) * scale
    # A date was written by the server's clock, which may differ from ours.
    retry_at, now = (parsedate_to_datetime(headers[name]) for name in ("retry-after", "date"))
    return (retry_at - now).total_seconds()
