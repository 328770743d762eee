"""Guesses from a title's wording how many outcomes can come true. Every function expects lower-case text.

A wrong guess moves no forecaster's numbers, so these rules cover broad families and make few exceptions.
"""

import re
from collections.abc import Sequence

from foresay.domain.text import content_words

_NUMBER_WORDS = {"two": 2, "three": 3, "four": 4, "five": 5, "six": 6, "eight": 8, "ten": 10, "twenty": 20}
_TOP = re.compile(rf"\btop[ -](\d{{1,3}}|{'|'.join(_NUMBER_WORDS)})\b")
_BLANK = re.compile(r"\b(above|over|below|under|at least|more than|by|before|after) ?(?:__|\.{3})")
_ONE_VALUE = re.compile(r"\b(?:how many|how much|what|where|range|number|margin)\b")
_VERSUS = re.compile(r" (?:vs?\.?|versus|at|@|beat|defeat|or) ")
_ONE_WINNER = re.compile(
    r"\b(?:who|which|what)(?:'ll)? (?:\S+ ){0,4}?(?:win|wins|won)\b|\b(?:winner|champion|mvp|decision)\b"
    r"|\bwho (?:will be|is|was) (?:\S+ ){0,2}?(?:next|first|elected)\b|\bwho (?:will become|became)\b|^next "
)
_ONE_PLACE = re.compile(
    r"\b(?:nominee|nominate as|runner-up|party will control|next (?:team|club))\b"
    r"|\b(?:oscar|grammy|emmy|globe|award|prize) for\b|(?<!\bend) of the year\b"
    r"|\b(?:first|second|third|\d+(?:st|nd|rd|th)) (?:overall|pick|place)\b"
    r"|(?:^|\b(?:be|is|has|have) the )(?:#\d+|top|best|largest|biggest|richest|highest|most)\b"
)
_PLURAL = re.compile(r"\bwhich (?:\S+ )?\w+[^s\W]s (?:will|won|win|are|were|does|do|did)\b")
_SEVERAL_RANGES = re.compile(
    r"\b(?:what|which of (?:these|the following)) (?:\S+ )?(?!ranges)\w+[^s\W]s (?:will|did)\b"
    r"|\b(?:hit|touch)\b"
)
_SEVERAL = re.compile(
    r"\b(?:winners|qualif\w+|nominated|nominations|nominees|relegated|eliminated|medals?|say|hit|reach)\b"
    r"|\b(?:win|wins|won|be|have|get) an? "
)


def filled_in(title: str, names: Sequence[str]) -> Sequence[str]:
    """Complete each label from the title's blank, if it has one: "above ___" and "3" give "above 3"."""
    blank = _BLANK.search(title)
    return [f"{blank[1]} {name}" for name in names] if blank else names


def places(title: str) -> int:
    """Return how many places a title offers, such as 5 for "top 5" or 3 for "podium", or else 0."""
    top = _TOP.search(title)
    if top:
        return _NUMBER_WORDS.get(top[1]) or int(top[1])
    return 3 if "podium" in title else 0


def asks_in_the_plural(title: str) -> bool:
    """Return whether the title asks for more than one outcome, as "which teams will" does."""
    return bool(_PLURAL.search(title))


def may_ask_for_several_ranges(title: str) -> bool:
    """Return whether a number could fall in several ranges, as under "what prices will gold hit"."""
    return bool(_SEVERAL_RANGES.search(title))


def allows_several(title: str) -> bool:
    """Return whether the wording lets several outcomes come true, as "who will qualify" does."""
    return asks_in_the_plural(title) or bool(_SEVERAL.search(title))


def asks_for_one_value(title: str) -> bool:
    """Return whether the title asks for a single number, as "how many seats" does."""
    return bool(_ONE_VALUE.search(title))


def asks_for_the_winner(title: str) -> bool:
    """Return whether the title asks for one winner, as "who will win" does."""
    return bool(_ONE_WINNER.search(title))


def asks_for_one_place(title: str) -> bool:
    """Return whether the title offers one place, such as an award, that may go to someone unlisted."""
    return bool(_ONE_PLACE.search(title))


def is_fixture(title: str, names: Sequence[str]) -> bool:
    """Return whether the outcomes are the two sides of an "A vs B", or two sides and a draw."""
    if len(names) == 3:
        return any(name.partition(" (")[0] in ("draw", "tie") for name in names)
    # "Cup: A vs B" is a fixture, but "A vs B: team to score" is not.
    sides = _VERSUS.split(title.rpartition(": ")[2], maxsplit=1)
    if len(names) != 2 or len(sides) != 2:
        return False
    return all(map(_cites, sides, names)) or all(map(_cites, sides, reversed(names)))


def _cites(side: str, name: str) -> bool:
    return name in side or bool(content_words(side) & content_words(name))
