"""Claims let one process at a time make a record that costs money, while the others wait for it.

A claim is a short-lived row where the record will be. Its holder renews it, so it lapses if the holder dies.
"""

import secrets
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from foresay.runtime.deadline import Deadline
from foresay.runtime.threads import spawn
from foresay.storage.cache import Cache, Gap

CLAIM_S = 12.0
_RENEWALS_PER_CLAIM = 3
_FIRST_POLL_S, _LONGEST_POLL_S = 0.05, 1.0

T = TypeVar("T")


@contextmanager
def claimed(cache: Cache, key: str, *, release: bool = True) -> Iterator[str | None]:
    """Hold the claim on a key for a `with` block. It gives the holder's id, or None if the key is taken.

    `release=False` saves a write where a block that ends well has replaced the claim with its record.
    """
    holder, ended = secrets.token_hex(8), threading.Event()
    if not cache.claim(key, holder, CLAIM_S):
        yield None
        return
    writing = threading.Lock()

    def keep_renewing() -> None:
        while not ended.wait(CLAIM_S / _RENEWALS_PER_CLAIM):
            with writing:
                if not ended.is_set():
                    cache.renew(key, holder, CLAIM_S)

    spawn(keep_renewing)
    try:
        yield holder
    except BaseException:
        release = True
        raise
    finally:
        ended.set()
        if release:
            with writing:
                cache.renew(key, holder, 0)


def make_once(
    cache: Cache, kind: type[T], key: str, make: Callable[[], T], deadline: Deadline, ttl_s: float | None
) -> T | None:
    """Make and store the record that a key lacks, or wait for the process that is making it.

    It returns None, and makes nothing, if the key holds a damaged record.
    """
    pause_s = _FIRST_POLL_S
    while True:
        with claimed(cache, key, release=False) as holder:
            if holder:
                record = make()
                if cache.fill(key, record, ttl_s, holder):
                    return record
                # The claim lapsed, and another holder may have been faster.
                first = cache.look(kind, key)
                return record if isinstance(first, Gap) else first
        found = cache.look(kind, key)
        if found is Gap.DAMAGED:
            return None
        if not isinstance(found, Gap):
            return found
        # Where queueing is free the wait needs no limit: the holder has a deadline of its own.
        with deadline.queueing():
            deadline.check()
            deadline.sleep(min(pause_s, deadline.remaining))
        pause_s = min(2 * pause_s, _LONGEST_POLL_S)
