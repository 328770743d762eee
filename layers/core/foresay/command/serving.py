"""Serves a bot's calls for models and research from one forecast's context."""

import itertools
import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from foresay.command.apis import Api, Json, ModelRequest, Turn
from foresay.command.dates import at_the_cutoff
from foresay.domain.errors import InputError
from foresay.domain.evidence import Evidence
from foresay.domain.question import Question
from foresay.domain.reply import IncompleteReply, Message, Reply, StandIn
from foresay.domain.times import iso
from foresay.forecasting.context import Context
from foresay.llm.vendor_fetching import may_search
from foresay.research.briefing import sources_block
from foresay.research.dry_run import filler
from foresay.research.queries import dated_query, title_query

_DEFAULT_TOKENS, _MOST_TOKENS, _MOST_CHOICES = 4000, 16_000, 20
_QUERY_CHARS = 300
_SYSTEM_ROLES = ("system", "developer")


@dataclass
class Serving:
    """Turns each of a bot's requests into calls of the context."""

    question: Question
    ctx: Context
    has_its_clock_set: Callable[[], bool]
    given: list[str]
    """The texts that the bot was given. A date that it quotes from one is not the machine's."""
    replaced: dict[str, str] = field(default_factory=dict)
    """What served each model that was not served as asked."""
    rewrote_dates: bool = False
    _calling: dict[str, Reply] = field(default_factory=dict)
    _conversations: dict[str, list[Turn]] = field(default_factory=dict)
    _numbers: Iterator[int] = field(default_factory=itertools.count)

    def complete(self, api: Api, body: Json) -> Json:
        """Answer a request for a model, in the form of the API that it came by."""
        request, asked = api.read(body), str(body["model"])
        if body.get("previous_response_id"):
            request.turns = [*self._conversations[body["previous_response_id"]], *request.turns]
        named = self.ctx.variant.all_models
        if not named:
            raise InputError(
                'the bot calls a model, so its variant must name one, as model = "claude-sonnet-5"'
            )
        model = next((name for name in named if name in (asked, asked.partition("/")[2])), named[0])
        searches = request.searches or may_search(asked)
        if searches or model not in (asked, asked.partition("/")[2]):
            self.replaced[f"{asked[:80]}{' with its search tool' * request.searches}"] = (
                f"{'a search and ' * searches}{model}"
            )
        messages = [*self._instructions(request, body, searches), *self._messages(request.turns)]
        replies = [
            self._reply(messages, model, request, body)
            for _ in range(min(int(body.get("n") or 1), _MOST_CHOICES))
        ]
        reply_id, first = f"foresay-{next(self._numbers)}", replies[0]
        said = [turn for turn in request.turns if turn.role not in _SYSTEM_ROLES]
        self._conversations[reply_id] = [*said, Turn("assistant", first.text, first.tool_calls)]
        return api.write(replies, asked, reply_id)

    def research(self, what: str, body: Json) -> Json:
        """Answer `POST /search`, `/read` or `/series`."""
        if what == "search":
            queries = body.get("queries") or [body["query"]]
            return {"results": [self._shown(item) for item in self.ctx.search(*map(self._dated, queries))]}
        found = self.ctx.read(body["url"]) if what == "read" else self.ctx.series(body["name"])
        return {"result": found and self._shown(found)}

    def _shown(self, item: Evidence) -> Json:
        self.given.append(item.text)
        shown = {
            "url": item.url,
            "title": item.title,
            "text": item.text,
            "observed_at": iso(item.observed_at),
        }
        return shown | ({"values": item.values} if item.values else {})

    def _reply(self, messages: Sequence[Message], model: str, request: ModelRequest, body: Json) -> Reply:
        limit = next(
            filter(None, map(body.get, ("max_tokens", "max_completion_tokens", "max_output_tokens"))), 0
        )
        try:
            reply = self.ctx.generate(
                messages,
                model=model,
                schema=request.schema,
                tools=request.tools,
                max_tokens=max(1, min(int(limit) or _DEFAULT_TOKENS, _MOST_TOKENS)),
                temperature=body.get("temperature"),
                role="bot",
                stand_in=StandIn(
                    "{}" if request.schema else f"{filler(str(len(self.given)))}\nProbability: 50%"
                ),
            )
        except IncompleteReply as incomplete:
            # What to make of it is for the bot to decide.
            reply = incomplete.reply
            self.ctx.accept(reply)
        self.given.append(reply.text)
        self._calling |= {call.id: reply for call in reply.tool_calls}
        stops = body.get("stop") or body.get("stop_sequences") or []
        for stop in [stops] if isinstance(stops, str) else stops:
            reply = replace(reply, text=reply.text.partition(stop)[0])
        return reply

    def _instructions(self, request: ModelRequest, body: Json, searches: bool) -> Iterator[Message]:
        """Yield the system messages that stand in for a vendor's search, JSON mode and forced tool."""
        choice: Any = body.get("tool_choice") or {}
        choice = {"type": choice} if isinstance(choice, str) else choice
        forced = choice.get("function", choice).get("name") or (
            "one of the tools" if choice.get("type") in ("required", "any") else ""
        )
        texts = [turn.text for turn in request.turns if turn.role in _SYSTEM_ROLES]
        texts += ["Reply with only a JSON object."] * request.wants_json
        texts += [f"You must call {forced}."] if forced and request.tools else []
        yield from ({"role": "system", "content": self._dated(text)} for text in texts)
        if searches:
            yield {"role": "system", "content": sources_block(self._sources(request.turns))}

    def _sources(self, turns: Sequence[Turn]) -> list[Evidence]:
        """Search for the question's title, and for what the bot asked if that is short enough."""
        ctx = self.ctx
        if ctx.variant.search == "none":
            ctx.warn(
                "the bot asked for a search, but its variant sets no `search`, so it got only supplied"
                " sources",
                "search_not_set",
            )
            return ctx.best(ctx.evidence)
        asked = [
            self._dated(turn.text)
            for turn in turns
            if turn.role == "user" and 0 < len(turn.text.strip()) <= _QUERY_CHARS
        ]
        return ctx.search(
            *asked[-1:], dated_query(title_query(self.question), ctx.today, replay=not ctx.live)
        )

    def _messages(self, turns: Sequence[Turn]) -> Iterator[Message]:
        """Yield a conversation for the serving model. A turn that called tools goes back as it was sent."""
        for turn in (turn for turn in turns if turn.role not in _SYSTEM_ROLES):
            if turn.calls and turn.calls[0].id in self._calling:
                yield self._calling[turn.calls[0].id].message
            elif turn.result_of in self._calling:
                yield {"role": "tool", "tool_call_id": turn.result_of, "content": self._dated(turn.text)}
            else:
                calls = [f"{call.name}({json.dumps(call.arguments)})" for call in turn.calls]
                role = "assistant" if turn.role == "assistant" else "user"
                yield {"role": role, "content": self._dated("\n".join(filter(None, (turn.text, *calls))))}

    def _dated(self, text: str) -> str:
        if self.ctx.live or self.has_its_clock_set():
            return text
        self.rewrote_dates = True
        return at_the_cutoff(text, self.ctx.today, self.given)
