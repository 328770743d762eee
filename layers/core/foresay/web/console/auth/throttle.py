"""Limits wrong guesses at the console token. The count is in the table, so every process shares it."""

import hmac
import ipaddress
import math

from fastapi import HTTPException, Request

from foresay.storage.protocols import Add
from foresay.web.http import same_secret
from foresay.wiring import App

MAX_WRONG = 10
WINDOW_S = 900


def check_guess(request: Request, app: App, offered: str, token: str) -> bool:
    """Return whether `offered` is the token. An address with no guesses left gets a 429 either way.

    Right and wrong guesses make the same write under the same condition, so neither a burst of
    requests nor their timing tells a throttled client which it sent. A repeat of a wrong guess learns
    nothing, so it is counted apart: a script with last deploy's token does not lock its owner out.
    """
    right, table = same_secret(offered, token), app.store.table
    window, elapsed = divmod(app.clock.now().timestamp(), WINDOW_S)
    guesses, used = f"guesses#{_client_address(request)}", int(not right)
    digest = hmac.digest(token.encode(), offered.encode(errors="replace"), "sha256")
    this_guess = f"{window:.0f}/{digest.hex()[:24]}"

    def count(key: str) -> bool:
        return table.write(Add(guesses, key, {"wrong": used}, ("wrong", MAX_WRONG - 1 + used), 2 * WINDOW_S))

    is_repeat = table.get(guesses, this_guess) is not None
    allowed = is_repeat or count(f"{window:.0f}")
    if allowed and not right:
        allowed = count(this_guess)
    if not allowed:
        wait = math.ceil(WINDOW_S - elapsed)
        message = f"token: too many wrong guesses from this address; try again in {math.ceil(wait / 60)} min"
        raise HTTPException(429, message, {"Retry-After": str(wait)})
    return right


def _client_address(request: Request) -> str:
    """Return the address that the connection or the gateway reports. Headers can be forged."""
    try:
        address = ipaddress.ip_address(request.client.host if request.client else "")
    except ValueError:
        return "unknown"
    if isinstance(address, ipaddress.IPv4Address):
        return str(address)
    # One IPv6 subscriber holds a whole /64.
    return str(address.ipv4_mapped or ipaddress.IPv6Network((int(address), 64), strict=False))
