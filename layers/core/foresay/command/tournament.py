"""A stand-in for Metaculus that holds one question, without its result, and takes a forecast of it."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from foresay.command.apis import Json
from foresay.domain.errors import InputError, NotFound
from foresay.domain.question import Question
from foresay.live.metaculus.posts import as_post, belief_in


@dataclass
class Tournament:
    """The question is in whichever tournament the bot lists first, so that it is forecast once."""

    question: Question
    today: datetime
    belief: Any = None
    comments: list[str] = field(default_factory=list)
    _name: str | None = None

    def answer(self, path: str, query: dict[str, str], body: Any) -> tuple[int, Json]:
        """Answer a call of the site's API, whose path is given without its slashes at either end."""
        if path == "users/me":
            return 200, {"id": 1, "username": "foresay"}
        if path == "posts":
            name = query.get("tournaments", "")
            self._name = name if self._name is None else self._name
            posts = [self._post()] if name == self._name and query.get("offset", "0") == "0" else []
            return 200, {"next": None, "previous": None, "results": posts}
        if path.startswith("posts/"):
            return 200, self._post()
        sent = {"questions/forecast": {"forecasts": body}, "comments/create": {"comments": [body]}}
        sent["questions/bulk-forecast-comment"] = body
        if path not in sent:
            raise NotFound(f"the stand-in for Metaculus has no {path[:80]}")
        for item in sent[path].get("forecasts") or ():
            self.belief = belief_in(item, self.question)
        self.comments += [str(comment["text"]) for comment in sent[path].get("comments") or ()][:1]
        return 201, {}

    def _post(self) -> Json:
        if self.question.scale and not self.question.scale.is_bounded:
            raise InputError("Metaculus has no question without both bounds, so this one is only on stdin")
        post = as_post(self.question, self.today, 1)
        if self.belief is not None:
            mine = {"start_time": self.today.timestamp(), "forecast_values": []}
            post["question"]["my_forecasts"] = {"history": [mine], "latest": mine}
        return post
