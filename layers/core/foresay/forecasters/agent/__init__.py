"""`agent`: a model researches the question with tools, and restates its belief at every step.

Each tool takes the model's present forecast as an argument, so there is an answer whenever the work stops.
No prompt mentions the time or the money left, so a resumed run asks the same things and pays once.
"""

import json
from collections.abc import Sequence
from importlib.resources import files
from string import Template
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from foresay import (
    Context,
    Evidence,
    Prediction,
    Question,
    Reply,
    ServiceError,
    StandIn,
    takes,
)
from foresay import InputError as InputError
from foresay import Variant as Variant
from foresay.forecasters.agent.tools import ANSWER, LOOKUPS_IN_A_STEP, Toolbox
from foresay.forecasters.panel.gathering import gather_sources, title_search
from foresay.forecasters.panel.pacing import pace
from foresay.forecasters.panel.planning import instructions as instructions
from foresay.forecasters.panel.quantiles import stand_in_quantiles
from foresay.forecasters.panel.settings import PanelSettings as PanelSettings
from foresay.forecasters.panel.settings import PromptSettings
from foresay.forecasters.panel.settings import panel_settings as panel_settings
from foresay.forecasters.panel.settings import prompt_settings as prompt_settings
from foresay.forecasters.panel.trials import (
    Trial,
    degrade_if_partial,
    prompt_that_fits,
    read_trial,
    run_trial,
)
from foresay.toolkit import FatalError, Message, OutOfTime, Priors, Reason, ToolCall

_INSTRUCTIONS = files(__package__).joinpath("agent.txt").read_text("utf-8")
# A guess for estimates. It has not been measured on a capable model.
_TYPICAL_STEPS = 4
# Room in a reply for a tool's name and its own argument.
_ARGUMENT_TOKENS = 150
# Lookups get this share of the time that the next reply leaves, and are not begun with less than the least.
_LOOKUP_SHARE, _LEAST_LOOKUP_S = 0.5, 0.5


class AgentSettings(PromptSettings):
    """The settings of `agent`."""

    # Read as text, so that `true` is refused and not taken for 1.
    steps: Annotated[int, BeforeValidator(str)] = Field(
        6, ge=1, le=30, description="The most replies that the model gives before it answers."
    )

    @model_validator(mode="after")
    def _can_be_honoured(self) -> Self:
        unknown = sorted(self.options.keys() - {"steps"})
        if unknown:
            raise ValueError(f"options.{unknown[0]}: agent's only option is steps")
        if len(self.model) != 1:
            raise ValueError("model: agent holds one conversation, so it takes exactly one model")
        if self.search == "none":
            raise ValueError("search: with none, agent could look nothing up. Use panel instead")
        return self


@takes(AgentSettings)
def forecast(question: Question, ctx: Context) -> Prediction:
    """Let the model research until it answers. If it is stopped sooner, its last belief is the answer."""
    # Every horizon then asks in the same words, and the journal pays once.
    agent = _Agent(question.across_horizons(), ctx)
    try:
        if not agent.converse():
            agent.ask_without_tools()
    except (ServiceError, FatalError) as error:
        if not agent.belief:
            raise
        # The context has recorded a fatal error, such as a spent cap. In a run the harness raises it again,
        # so this belief is not kept, and the resumed run carries on from the journal.
        if isinstance(error, ServiceError):
            reason = Reason.OUT_OF_TIME if isinstance(error, OutOfTime) else Reason.CALL_FAILED
            ctx.degrade(reason, f"the agent could not go on: {error}")
        ctx.warn("the agent was stopped early, so its last belief is the answer", "agent_stopped")
    return agent.prediction()


class _Agent:
    """One forecast's conversation with a model, and what the model last believed."""

    def __init__(self, question: Question, ctx: Context) -> None:
        self.ctx = ctx
        assert isinstance(ctx.variant, AgentSettings)
        self.steps, self.model = ctx.variant.steps, ctx.variant.models_for(len(question.labels))[0]
        self.timing = pace(question, ctx)
        # With sources from the start, even a deadline with room for one reply gets an informed answer.
        sources = gather_sources(question, self.timing.research_s, ctx, _search_the_title)
        self.priors = Priors.of(question, ctx.figures)
        self.opening, evidence = prompt_that_fits(sources, self.priors, self.timing, ctx)
        self.toolbox = Toolbox(evidence, ctx)
        self.belief: Trial | None = None
        self.belief_rests_on: Sequence[Evidence] = ()

    def converse(self) -> bool:
        """Run the steps, and return whether they ended with a belief that has weighed all the evidence."""
        ctx, steps = self.ctx, self.steps
        messages: list[Message] = [{"role": "user", "content": self.opening.text}]
        for step in range(1, steps + 1):
            before_s = ctx.remaining
            reply = self._next_reply(messages, step, steps)
            if not reply:
                return False
            stated = self._update_belief(reply, step)
            if not reply.tool_calls:
                if not stated:
                    ctx.reject(reply, "the reply held neither a tool call nor a forecast")
                elif step == 1:
                    ctx.warn(f"{self.model} answered without calling a tool", "no_tool_call")
                return stated
            if stated and any(call.name == ANSWER for call in reply.tool_calls):
                return True
            if step < steps:
                results = self.toolbox.run(reply.tool_calls, self._lookup_seconds(before_s - ctx.remaining))
                results[-1]["content"] += f"\n\n{_advice(stated, steps - step)}"
                messages += [reply.message, *results]
        ctx.warn(f"the agent used all of its steps ({steps}) without giving a final answer", "out_of_steps")
        return stated

    def ask_without_tools(self) -> None:
        """Ask once for a forecast from the sources so far, as `panel` would. Any model can answer this."""
        self.ctx.warn(
            f"the research ended with no fresh belief, so {self.model} was asked without tools",
            "stale_belief",
        )
        prompt, evidence = prompt_that_fits(self.toolbox.sources, self.priors, self.timing, self.ctx)
        self._believe(run_trial(prompt, self.model, 0, self.priors, self.ctx), evidence, "without tools")

    def prediction(self) -> Prediction:
        """Return the last belief as the forecast."""
        belief = self.belief
        assert belief
        degrade_if_partial([belief], self.ctx)
        return Prediction(
            belief.distribution or self._by_label(belief),
            belief.rationale or "The model gave no rationale.",
            belief.confidence,
            belief.shape,
            evidence=self.belief_rests_on,
        )

    def _next_reply(self, messages: list[Message], step: int, steps: int) -> Reply | None:
        """Return the model's next turn, or None if the conversation cannot go on."""
        ctx, opening = self.ctx, self.opening
        how = Template(_INSTRUCTIONS).substitute(steps=steps, lookups=LOOKUPS_IN_A_STEP)
        system, tools = f"{opening.system.rstrip()}\n\n{how}", self.toolbox.definitions(opening.schema)
        room = LOOKUPS_IN_A_STEP * (opening.answer_tokens + _ARGUMENT_TOKENS)
        if not ctx.fits(f"{system}{tools}{messages}", self.model, room):
            ctx.warn(
                f"step {step} was not taken, since the conversation does not fit the model's context",
                "context_full",
            )
            return None
        try:
            # Each step sends the last one's prompt again, so the vendor's cache pays from the second step.
            return ctx.generate(
                messages,
                model=self.model,
                system=system,
                tools=tools,
                max_tokens=room,
                role="agent",
                cache=steps > 1,
                stand_in=self._stand_in(step),
            )
        except OutOfTime:
            raise
        except ServiceError as error:
            # The server may take no tools, or the reply was cut off and its calls cannot be trusted.
            ctx.degrade(Reason.CALL_FAILED, f"step {step} failed: {error}")
            return None

    def _stand_in(self, step: int) -> StandIn:
        """Return a step's reply in a dry run, which takes every step and searches in each."""
        is_number = self.priors.question.scale
        arguments = {
            "belief": stand_in_quantiles(self.priors, 0)
            if is_number
            else {"probabilities": [{"n": 1, "p": 0.5}]},
            "query": f"step {step} {self.priors.question.title}",
        }
        call = ToolCall(f"step{step}", "search", arguments)
        return StandIn(tool_calls=(call,), chance=float(step <= _TYPICAL_STEPS), share=1 / LOOKUPS_IN_A_STEP)

    def _lookup_seconds(self, reply_s: float) -> float:
        """Return the time for a step's lookups. It raises `OutOfTime` rather than pay for a late reply."""
        seconds = (self.ctx.remaining - reply_s) * _LOOKUP_SHARE
        if seconds < _LEAST_LOOKUP_S:
            raise OutOfTime(f"its last reply took {reply_s:.1f} s, and {self.ctx.remaining:.1f} s were left")
        return seconds

    def _update_belief(self, reply: Reply, step: int) -> bool:
        """Take a reply's belief: from its `answer`, else its latest call, else its text. False if none."""
        latest_first = list(reversed(reply.tool_calls))
        calls = sorted(latest_first, key=lambda call: call.name != ANSWER)
        for stated in (*(call.arguments.get("belief", call.arguments) for call in calls), reply.text):
            text = stated if isinstance(stated, str) else json.dumps(stated, ensure_ascii=False)
            trial = read_trial(text, reply, self.model, self.priors, self.ctx)
            if trial:
                self._believe(trial, self.toolbox.evidence, f"step {step}")
                return True
        self.ctx.warn(f"step {step} stated no belief that could be read", "unread_belief")
        return False

    def _believe(self, trial: Trial, evidence: Sequence[Evidence], when: str) -> None:
        self.belief, self.belief_rests_on = trial, tuple(evidence)
        scale = self.priors.question.scale
        when += f", {trial.distribution.within(scale)}" if trial.distribution and scale else ""
        self.ctx.note(f"{when}: {trial.rationale or 'no evidence was given'}", self._by_label(trial))

    def _by_label(self, trial: Trial) -> dict[str, float]:
        return dict(zip(self.priors.question.labels, trial.values, strict=True))


def _search_the_title(question: Question, ctx: Context) -> list[Evidence]:
    return ctx.search(title_search(question, ctx))


def _advice(stated: bool, steps_left: int) -> str:
    """Return the words that follow a step's results."""
    advice = f"{steps_left} steps are left." if steps_left > 1 else "One step is left: call `answer`."
    return advice if stated else f"Your `belief` held no probabilities that could be read. {advice}"
