"""Matching names as someone wrote them to a question's outcome labels."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import TypeVar

from foresay.domain.text import normalize, without_accents
from foresay.domain.trace import LabelDecision

AMBIGUOUS, ALREADY_MATCHED, NO_SUCH_OUTCOME = "ambiguous", "already matched", "no such outcome"
# Signs, decimal points and comparisons are not punctuation: "-0.1" and "0.1" are different outcomes.
_MEANINGFUL = re.compile(r"(?<!\w)-(?=[$€£]?\.?\d)|(?<=\d)[-/:](?=\d)|\.(?=\d)|[<>≤≥+↑↓]|[^\W_]+")

K = TypeVar("K")
T = TypeVar("T")
Rules = dict[str, Callable[[str], str]]


def _folded(label: str) -> str:
    plain = without_accents(normalize(label)).replace("−", "-").replace("–", "-")
    return "".join(_MEANINGFUL.findall(plain))


STRICT: Rules = {"exact": str, "ignoring case and spacing": normalize}
"""For files and markets, where a wrong match would corrupt a price or a result."""
LENIENT: Rules = STRICT | {
    "ignoring case and spacing": lambda label: normalize(label).replace(" ", ""),
    "folding accents and punctuation": _folded,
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
