"""Metaculus's API: listing a tournament's posts, and sending a forecast with its comment."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from foresay.domain.errors import FieldError, KeyRejected, ServiceError
from foresay.runtime.deadline import Deadline
from foresay.runtime.retry import retrying
from foresay.services.http import Http, HttpResponse, checking_reply_form
from foresay.storage.rate_limit import RateLimit

SERVICE, TOKEN = "metaculus", "METACULUS_TOKEN"
NO_TOKEN = "is not set. Make a bot account in your settings on metaculus.com, and use its token"
WRITES_FOR_A_READ = 2.5
"""The site has planned a limit of 8 reads and 20 writes in 10 s."""
_PAGE, _MOST_PAGES = 100, 200
_CALL_S, _ATTEMPTS = 30, 6
_MOST_WAIT_S = 180
_PAGE_BYTES = 50_000_000

Json = dict[str, Any]


class QuestionClosed(ServiceError):
    """The question no longer takes forecasts."""


@dataclass
class Metaculus:
    """A client that keeps to the site's pace, in every thread and process that shares a store."""

    http: Http
    token: str | None
    base_url: str | None
    reads: RateLimit
    writes: RateLimit

    def account(self) -> str:
        """Return the name of the token's account."""
        reply = self._read("/users/me/")
        with checking_reply_form(SERVICE):
            return str(reply["username"])

    def posts(self, tournament: str, statuses: Sequence[str]) -> Iterator[Json]:
        """Yield a tournament's posts, with our own forecasts of them."""
        seen: set[int] = set()
        query = {"tournaments": tournament, "statuses": list(statuses), "with_cp": "true", "limit": _PAGE}
        for offset in range(0, _PAGE * _MOST_PAGES, _PAGE):
            try:
                reply = self._read("/posts/", query | {"offset": offset, "order_by": "open_time"})
            except ServiceError as error:
                if error.status == 400:
                    raise FieldError(
                        "tournament", f"Metaculus knows no {tournament[:80]!r}; give its slug or its id"
                    ) from None
                raise
            with checking_reply_form(SERVICE):
                page, new = (
                    reply["results"],
                    {post["id"]: post for post in reply["results"] if post["id"] not in seen},
                )
            yield from new.values()
            seen.update(new)
            # The site's `next` is never null.
            if len(page) < _PAGE or not new:
                return

    def post(self, post_id: int) -> Json:
        """Return one post, with our own forecasts and scores."""
        return self._read(f"/posts/{post_id}/")

    def send(self, forecast: Json, comment: Json, has_arrived: Callable[[], bool]) -> None:
        """Send a forecast and its comment, which arrive together or not at all.

        Sending twice makes two forecasts. So after any failure but a refusal, `has_arrived` is asked first.
        """
        unsure = False

        def attempt() -> None:
            nonlocal unsure
            if unsure and has_arrived():
                return
            unsure = True
            body = {"forecasts": [forecast], "comments": [comment]}
            reply = self._call("POST", "/questions/bulk-forecast-comment/", self.writes, json=body)
            unsure = reply.status != 429
            if reply.status == 405:
                raise QuestionClosed(f"it has closed: {reply.excerpt()}")
            reply.ok()

        retrying(attempt, _patient(), _ATTEMPTS)

    def _read(self, path: str, query: Json | None = None) -> Json:
        reply = retrying(
            lambda: self._call("GET", path, self.reads, params=query).json(), _patient(), _ATTEMPTS
        )
        if not isinstance(reply, dict):
            raise ServiceError(f"{SERVICE} answered in an unexpected form")
        return reply

    def _call(self, method: str, path: str, limit: RateLimit, **options: Any) -> HttpResponse:
        if not self.token:
            raise KeyRejected(f"{TOKEN} {NO_TOKEN}", setting=TOKEN)
        base = self.base_url or self.http.url(SERVICE, "https://www.metaculus.com", "/api")
        limit.take_turn(lambda seconds: None)
        headers = {"Authorization": f"Token {self.token}", "Accept-Language": "en"}
        try:
            reply = self.http.send(
                SERVICE,
                method,
                base.rstrip("/") + path,
                Deadline(_CALL_S),
                headers=headers,
                max_bytes=_PAGE_BYTES,
                **options,
            )
        except ServiceError as error:
            # One call's time is up, but not the caller's.
            raise ServiceError(str(error), transient=True) from None
        wait = reply.headers.get("retry-after", "")
        if reply.status == 429 and wait.isdecimal():
            limit.pause(min(int(wait[:9]), _MOST_WAIT_S))
        if reply.status in (401, 403):
            if reply.body.lstrip().startswith(b"<"):
                raise ServiceError(
                    f"{SERVICE}'s firewall turned a call away with {reply.status}", transient=True
                )
            if method == "GET" or b"api_forecasting_not_enabled" in reply.body:
                raise KeyRejected(
                    f"{SERVICE} refused {TOKEN}, which must be a bot's: {reply.excerpt()}", setting=TOKEN
                )
        return reply


def _patient() -> Deadline:
    return Deadline(_MOST_WAIT_S)
