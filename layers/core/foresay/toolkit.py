"""Public building blocks for forecasters that do more than one call: those that `panel` is made from.

They describe a question and its sources to a model, read a reply, and work with shapes and priors. None of
them reaches the world: only the context does.
"""

from foresay.domain.distribution import Quantiles
from foresay.domain.errors import FatalError, OutOfTime
from foresay.domain.evidence import EvidenceKind
from foresay.domain.forecast import Reason
from foresay.domain.names import LENIENT, first_outcome, match_labels
from foresay.domain.question import YES_NO
from foresay.domain.reply import Message, StopReason, ToolCall
from foresay.domain.scale import MULTIPLIERS, Scale, ScaleKind
from foresay.domain.shape import STATABLE, Shape, ShapeKind, shared_belief
from foresay.domain.text import clip, well_formed
from foresay.domain.trace import LabelDecision
from foresay.domain.variant import Effort
from foresay.forecasting.coherence import RULES_OUT_EVERYTHING, rules_out_everything
from foresay.forecasting.generation import HEAD_START_S
from foresay.forecasting.priors import Priors
from foresay.forecasting.space import expit, logit, space_of
from foresay.llm.chat import Tool, schema_of
from foresay.llm.replies import FoundJson, find_json, without_reasoning
from foresay.research.briefing import (
    citable,
    outcomes_block,
    question_block,
    quoted,
    sources_block,
    today_line,
)
from foresay.research.queries import dated_query, title_query, undated_query

__all__ = [
    "HEAD_START_S",
    "LENIENT",
    "MULTIPLIERS",
    "RULES_OUT_EVERYTHING",
    "STATABLE",
    "YES_NO",
    "Effort",
    "EvidenceKind",
    "FatalError",
    "FoundJson",
    "LabelDecision",
    "Message",
    "OutOfTime",
    "Priors",
    "Quantiles",
    "Reason",
    "Scale",
    "ScaleKind",
    "Shape",
    "ShapeKind",
    "StopReason",
    "Tool",
    "ToolCall",
    "citable",
    "clip",
    "dated_query",
    "expit",
    "find_json",
    "first_outcome",
    "logit",
    "match_labels",
    "outcomes_block",
    "question_block",
    "quoted",
    "rules_out_everything",
    "schema_of",
    "shared_belief",
    "sources_block",
    "space_of",
    "title_query",
    "today_line",
    "undated_query",
    "well_formed",
    "without_reasoning",
]
