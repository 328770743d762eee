"""The tools that `agent` offers a model: how they are described, and what a call to one returns."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from foresay import Context, Evidence, InputError, ServiceError
from foresay.forecasters.panel.gathering import WRAP_UP_S
from foresay.toolkit import Message, Reason, Tool, ToolCall, citable, schema_of, sources_block

ANSWER = "answer"
"""The name of the tool that ends the research."""
LOOKUPS_IN_A_STEP = 3
_LOOKUPS = {
    "search": ("query", "Search the web with a few keywords, and get passages from the best pages."),
    "read": ("url", "Read the public web page at a URL, such as one that the rules name."),
    "series": (
        "name",
        "Get a summary of a data series, for a question that turns on one. Names look like fred:DGS10,"
        " yahoo:AAPL, coinbase:BTC-USD or dbnomics:PROVIDER/DATASET/SERIES.",
    ),
}
"""The argument and the description of each tool that looks something up."""


class Toolbox:
    """Runs a model's tool calls through the context, and keeps the evidence that the model has been shown."""

    def __init__(self, evidence: Sequence[Evidence], ctx: Context) -> None:
        self.evidence = list(evidence)
        self._ctx = ctx
        usable = {"search": ctx.searches, "read": ctx.variant.searches, "series": True}
        self._lookups = [name for name in _LOOKUPS if usable[name]]

    @property
    def sources(self) -> list[Evidence]:
        """The evidence that is shown as numbered sources, which is all but the price and the base rate."""
        return citable(self.evidence)

    def definitions(self, belief: dict[str, Any]) -> list[Tool]:
        """Describe the tools. Each takes the model's present forecast, which has the schema `belief`."""
        tools = []
        for name in self._lookups:
            argument, description = _LOOKUPS[name]
            schema = schema_of(belief=belief, **{argument: {"type": "string"}})
            tools.append({"name": name, "description": description, "input_schema": schema})
        final = schema_of(belief=belief)
        return [*tools, {"name": ANSWER, "description": "Give the final forecast.", "input_schema": final}]

    def run(self, calls: Sequence[ToolCall], seconds: float) -> list[Message]:
        """Run one step's lookups at once, and return a result for every call, as the vendors require."""
        allowed, extra = calls[:LOOKUPS_IN_A_STEP], calls[LOOKUPS_IN_A_STEP:]
        jobs = [partial(self._look_up, call, self._ctx.within(seconds)) for call in allowed]
        outcomes = self._ctx.within(seconds + WRAP_UP_S).gather(*jobs)
        # Sources are numbered in the order of the calls, so the prompt is the same whichever ends first.
        results = [self._result(call, outcome) for call, outcome in zip(allowed, outcomes, strict=True)]
        refusal = f"Not run: a step takes at most {LOOKUPS_IN_A_STEP} lookups."
        return [*results, *(call.result(refusal, is_error=True) for call in extra)]

    def _look_up(self, call: ToolCall, ctx: Context) -> list[Evidence]:
        """Run one lookup. The context applies the cutoff, and refuses any address that is not public."""
        if call.name == ANSWER:
            raise InputError("answer takes a belief with probabilities")
        if call.name not in self._lookups:
            raise InputError(f"{call.name!r:.80} is no tool; they are {', '.join(self._lookups)} and answer")
        argument, _ = _LOOKUPS[call.name]
        value = call.arguments.get(argument)
        if not isinstance(value, str):
            raise InputError(f"{call.name} takes text as its {argument}")
        if call.name == "search":
            return ctx.search(value)
        item = ctx.read(value) if call.name == "read" else ctx.series(value)
        return [item] if item else []

    def _result(self, call: ToolCall, outcome: list[Evidence] | Exception) -> Message:
        if isinstance(outcome, InputError):
            self._ctx.warn(f"a tool call was refused: {outcome}", "tool_refused")
            return call.result(str(outcome), is_error=True)
        if isinstance(outcome, ServiceError):
            self._ctx.degrade(Reason.SEARCH_FAILED, f"a call of {call.name} failed: {outcome}")
            return call.result("The lookup failed.", is_error=True)
        if isinstance(outcome, Exception):
            raise outcome
        return call.result(self._add_sources(outcome))

    def _add_sources(self, found: Sequence[Evidence]) -> str:
        """Keep the sources that the model has not seen, and return them as it will read them."""
        seen = {(item.url, item.text) for item in self.evidence}
        new = [item for item in found if (item.url, item.text) not in seen]
        if not new:
            # The gate's reason is withheld: "published after the cutoff" would itself be news.
            return "You have seen all that this found." if found else "Nothing could be had."
        earlier = sources_block(self.evidence)
        self.evidence += new
        # The numbers run on from the earlier sources, so that a citation has one meaning.
        return sources_block(self.evidence).removeprefix(earlier).strip()
