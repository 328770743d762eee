"""Matches names as people write them: to a question's fields, and to its outcome labels."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import lru_cache
from typing import Any, TypeVar

from foresay.domain.text import normalize, without_accents
from foresay.domain.trace import LabelDecision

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


AMBIGUOUS, ALREADY_MATCHED, NO_SUCH_OUTCOME = "ambiguous", "already matched", "no such outcome"
# Signs, decimal points and comparisons are not punctuation: "-0.1" and "0.1" are different outcomes.
_MEANINGFUL = re.compile(r"(?<!\w)-(?=[$€£]?\.?\d)|(?<=\d)[-/:](?=\d)|\.(?=\d)|[<>≤≥+↑↓]|[^\W_]+")

K = TypeVar("K")
T = TypeVar("T")
Rules = dict[str, Callable[[str], str]]


def _plain_label(label: str) -> str:
    plain = without_accents(normalize(label)).replace("−", "-").replace("–", "-")
    return "".join(_MEANINGFUL.findall(plain))


STRICT: Rules = {"exact": str, "ignoring case and spacing": normalize}
"""For files and markets, where a wrong match would corrupt a price or a result."""
LENIENT: Rules = STRICT | {
    "ignoring case and spacing": lambda label: normalize(label).replace(" ", ""),
    "folding accents and punctuation": _plain_label,
}
"""For a model's reply, which often respells a label."""


def match_labels(written: Sequence[str], labels: Sequence[str], rules: Rules = STRICT) -> list[LabelDecision]:
    """Decide which outcome each distinct written name means, trying the rules in order.

    A match must be unique, and no outcome is matched twice.
    """
    names = list(dict.fromkeys(written))
    decisions: dict[str, LabelDecision] = {}
    for how, simplify in rules.items():
        waiting = [name for name in names if name not in decisions]
        if not waiting:
            break
        taken = {decision.matched for decision in decisions.values()}
        outcomes = _grouped(labels, simplify)
        for form, claimants in _grouped(waiting, simplify).items():
            for name in claimants if form and form in outcomes else ():
                if len(claimants) > 1 or len(outcomes[form]) > 1:
                    decisions[name] = LabelDecision(name, None, AMBIGUOUS)
                elif outcomes[form][0] in taken:
                    decisions[name] = LabelDecision(name, None, ALREADY_MATCHED)
                else:
                    decisions[name] = LabelDecision(name, outcomes[form][0], how)
    return [decisions.get(name) or LabelDecision(name, None, NO_SUCH_OUTCOME) for name in names]


def matching_label(written: str, labels: Sequence[str]) -> str | None:
    """Return the label that one written name means, or None if there is not exactly one."""
    return written if written in labels else match_labels([written], labels)[0].matched


def first_outcome(labels: Collection[str]) -> str:
    """Return the outcome that one probability or one result stands for, as in `p_yes` or an actuals file.

    Of Yes and No it is Yes, in whichever order they are listed. Of other labels it is the first listed.
    """
    if is_yes_no(labels):
        return next(label for label in labels if normalize(label) == "yes")
    return next(iter(labels))


def by_label(labels: Sequence[str], named: Sequence[tuple[str, T]]) -> dict[str, T]:
    """Return each label's entry from (name, entry) pairs. A name that appears twice matches nothing."""
    counts, entries = Counter(normalize(name) for name, _ in named), dict(named)
    unique = [name for name in entries if counts[normalize(name)] == 1]
    found = {decision.matched: entries[decision.written] for decision in match_labels(unique, labels)}
    return {label: found[label] for label in labels if label in found}


def _grouped(names: Sequence[str], simplify: Callable[[str], str]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for name in names:
        groups[simplify(name)].append(name)
    return groups


def is_yes_no(labels: Collection[str]) -> bool:
    """Say whether the labels are Yes and No, in any order or letter case."""
    return sorted(map(normalize, labels)) == ["no", "yes"]


def is_binary(labels: Collection[str]) -> bool:
    """Say whether one probability answers a question: it has one outcome, or Yes and No."""
    return len(labels) == 1 or is_yes_no(labels)


def with_other_side(given: Mapping[K, float], sides: Sequence[K]) -> dict[K, float]:
    """Complete the probability of one of two sides with what it leaves for the other."""
    if len(given) != 1:
        return dict(given)
    [probability] = given.values()
    # In binary, 1 - 0.7 is not the 0.3 that a file would state.
    return {side: given.get(side, round(1 - probability, 15)) for side in sides}
