"""Which outcome a model meant. A match must be unique, or there is none."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence

from foresay.domain.text import normalize, without_accents
from foresay.domain.trace import LabelDecision

# Signs, decimal points and comparisons are not punctuation: "-0.1" and "0.1" are different outcomes.
_MEANINGFUL = re.compile(r"(?<!\w)-(?=[$€£]?\.?\d)|(?<=\d)[-/:](?=\d)|\.(?=\d)|[<>≤≥+↑↓]|[^\W_]+")


def _folded(label: str) -> str:
    return "".join(_MEANINGFUL.findall(without_accents(normalize(label)).replace("−", "-").replace("–", "-")))


_PASSES: tuple[tuple[str, Callable[[str], str]], ...] = (
    ("exact", str),
    ("ignoring case and spacing", lambda label: normalize(label).replace(" ", "")),
    ("folding accents and punctuation", _folded),
)


def match_labels(written: Sequence[str], labels: Sequence[str]) -> list[LabelDecision]:
    """A decision for each distinct written name. No outcome is matched twice."""
    decisions: dict[str, LabelDecision] = {}
    for how, key in _PASSES:
        if not (waiting := [name for name in dict.fromkeys(written) if name not in decisions]):
            break
        taken = {decision.matched for decision in decisions.values()}
        outcomes, claimants = _grouped(labels, key), _grouped(waiting, key)
        for form, names in claimants.items():
            for name in names if form and form in outcomes else ():
                if len(names) > 1 or len(outcomes[form]) > 1:
                    decisions[name] = LabelDecision(name, None, "ambiguous")
                elif outcomes[form][0] in taken:
                    decisions[name] = LabelDecision(name, None, "already matched")
                else:
                    decisions[name] = LabelDecision(name, outcomes[form][0], how)
    return [
        decisions.get(name) or LabelDecision(name, None, "no such outcome") for name in dict.fromkeys(written)
    ]


def _grouped(names: Sequence[str], key: Callable[[str], str]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for name in names:
        groups[key(name)].append(name)
    return groups
