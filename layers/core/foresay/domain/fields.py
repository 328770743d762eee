"""The names that people give to a question's fields, as table columns and as JSON keys."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

from foresay.domain.text import normalize

ALIASES: dict[str, tuple[str, ...]] = {
    "id": ("question_id", "market_ticker", "task_id", "ticker", "qid", "market_id"),
    "title": ("question", "question_title", "question_text", "statement", "claim", "headline"),
    "outcomes": ("options", "choices", "mc_options_current", "mc_options"),
    "type": ("question_type",),
    "shape": (),
    "min": ("minimum", "range_min", "lower_bound"),
    "max": ("maximum", "range_max", "upper_bound"),
    "open_low": ("open_lower_bound", "open_min"),
    "open_high": ("open_upper_bound", "open_max"),
    "log": ("log_scale",),
    "unit": ("units", "unit_of_measure"),
    "quantile": ("quantile_level", "output_type_id", "percentile"),
    "value": (),
    "observed_at": ("captured_at", "fetched_at", "crawled_at", "scraped_at", "retrieved_at", "crawl_date"),
    "published_at": ("published_date", "published", "publish_date", "publication_date", "pub_date", "date"),
    "url": ("link", "uri"),
    "text": ("content", "body", "article", "maintext", "body_text", "full_text", "article_text"),
    "rules": ("criteria", "resolution_criteria", "rules_primary"),
    "fine_print": ("rules_secondary",),
    "description": ("background", "background_info"),
    "category": ("topic",),
    "group": (),
    "source": (),
    "close_time": (
        "close_date", "closes", "close", "close_at", "deadline", "end_date", "due_date",
        "scheduled_close_time", "resolve_by", "question_resolve_by", "date_close",
    ),
    "actual_close_time": ("predict_by", "closed_time", "closed_at"),
    "open_time": ("opened_at", "open_date", "opens", "date_begin", "created_time", "created_at"),
    "edited_at": ("updated_at", "last_updated_time"),
    "resolved_outcome": (
        "resolution", "result", "winner", "ground_truth", "resolved_to", "actual", "happened",
    ),
    "resolved_at": (
        "resolve_time", "actual_resolve_time", "resolution_time", "resolution_date", "date_resolve_at",
    ),
    "as_of_date": ("as_of", "snapshot_time", "forecast_date", "forecast_created_at"),
    "price": ("prices", "market_price"),
    "bid": ("yes_bid", "yes_bid_dollars", "best_bid"),
    "ask": ("yes_ask", "yes_ask_dollars", "best_ask"),
    "no_ask": ("no_ask_dollars",),
    "last_price": ("last_price_dollars", "last_trade_price"),
    "market_info": ("market_data",),
    "forecaster": (
        "forecaster_id", "user_id", "user", "name", "person", "participant", "respondent",
        "variant", "forecast_created_by",
    ),
    "outcome": ("multiple_choice_option", "label", "market"),
    "probability": (
        "p_yes", "forecast", "prob", "p", "my_probability", "my_forecast", "probability_yes",
        "probability_percent", "probability_pct",
    ),
}  # fmt: skip
"""Maps our name for each field to its other names, in order of preference."""

# Only a scale or a unit: "Probability (No)" is not the probability.
_UNIT = re.compile(
    r"[(\[](?:scale\W*)?(?:0 ?(?:[-–/ ]|to|or) ?1(?:00)?%?|1 ?/ ?0|y(?:es)? ?/ ?no?|percent|cents|utc)[)\]]$"
)
_CACHED_NAMES, _CACHED_CHARS = 200, 5_000


@lru_cache(maxsize=1024)
def _folded(name: str) -> str:
    return re.sub(r"[\W_]+", "", _UNIT.sub("", normalize(name)))


def name_key(name: str) -> str:
    """Reduce a name to its letters and digits, so that "Close Time", closeTime and close_time are equal.

    A scale or a unit at the end, as in "Probability (0-1)", is dropped.
    """
    return _folded(name[:100])


_FIELDS = {name_key(name): field for field, others in ALIASES.items() for name in (field, *others)}


def field_named(name: str) -> str | None:
    """Return our name for the field that goes by this name, if there is one."""
    return _FIELDS.get(name_key(name))


def match_fields(written: Sequence[str], fields: Sequence[str], chosen: Mapping[str, str]) -> dict[str, str]:
    """Find which of the written names holds each field. A name holds one field at most.

    The user's `chosen` name comes first, then the field's own, then its aliases. "" leaves it unread.
    """
    # A cache keeps its keys alive, and a request may have a megabyte of them.
    is_small = len(written) <= _CACHED_NAMES and len("".join(written)) <= _CACHED_CHARS
    match = _matched if is_small else _matched.__wrapped__
    return dict(match(tuple(written), tuple(fields), tuple(chosen.items())))


# The rows of a JSON file mostly have the same keys.
@lru_cache(maxsize=16)
def _matched(
    written: tuple[str, ...], fields: tuple[str, ...], choices: tuple[tuple[str, str], ...]
) -> dict[str, str]:
    chosen = dict(choices)
    free = {name_key(name): name for name in reversed(written) if name_key(name)}
    picked = {field: name_key(chosen[field]) for field in fields if field in chosen}
    found = {field: free[key] for field, key in picked.items() if key in free}
    for key in map(name_key, chosen.values()):
        free.pop(key, None)
    for field in fields:
        if field not in found and picked.get(field) != "":
            present = [key for key in map(name_key, (field, *ALIASES.get(field, ()))) if key in free]
            if present:
                found[field] = free.pop(present[0])
    return found


def match_keys(record: Mapping[str, Any], fields: Sequence[str], chosen: Mapping[str, str]) -> dict[str, str]:
    """Find which key of a JSON object holds each field. Keys that hold null are passed over."""
    keys = [key for key, value in record.items() if isinstance(key, str) and value not in (None, "")]
    return match_fields(keys, fields, chosen)
