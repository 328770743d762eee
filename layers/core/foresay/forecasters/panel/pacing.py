"""Shares a deadline between research and the reply, from the model's speed and the number of outcomes."""

from dataclasses import dataclass

from foresay import Context, Question
from foresay.forecasters.panel.prompt import REPLY_LENGTHS, ReplyLength, typical_answer_tokens
from foresay.forecasters.panel.settings import prompt_settings

_MOST_RESEARCH_SHARE = 0.5
# A shorter reply is asked for rather than leave research less than this.
_USEFUL_RESEARCH_S = 4
# One search is worth this share of the time, even if the reply may then be late.
_LEAST_RESEARCH_SHARE = 0.1


@dataclass(frozen=True, slots=True)
class Pace:
    """How long a reply to ask for, how long it should take, and the time that this leaves for research."""

    length: ReplyLength
    reply_s: float
    research_s: float


def pace(question: Question, ctx: Context) -> Pace:
    """Choose the fullest reply that leaves time for research, or else the shortest."""
    variant, seconds = prompt_settings(ctx), ctx.remaining
    wanted_s = _USEFUL_RESEARCH_S if variant.searches else 0
    for length in REPLY_LENGTHS:
        tokens = typical_answer_tokens(question, variant, length)
        reply_s = max(ctx.seconds_for(tokens, name) for name in variant.models_for(len(question.labels)))
        if reply_s + wanted_s <= seconds:
            break
    research_s = min(seconds - reply_s, seconds * _MOST_RESEARCH_SHARE)
    # A reply that cannot be on time at the listed speed leaves nothing to save time for.
    hopeless = reply_s > seconds
    least_s = seconds * (_MOST_RESEARCH_SHARE / 2 if hopeless else _LEAST_RESEARCH_SHARE)
    return Pace(length, reply_s, max(research_s, least_s))
