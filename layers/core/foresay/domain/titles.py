"""Reads from a title's wording how many outcomes can come true. Every function expects lower-case text."""

import re
from collections.abc import Sequence

from foresay.domain.text import content_words

_NUMBER_WORDS = {"two": 2, "three": 3, "four": 4, "five": 5, "six": 6, "eight": 8, "ten": 10, "twenty": 20}
_TOP = re.compile(rf"\btop[ -](\d{{1,3}}|{'|'.join(_NUMBER_WORDS)})\b")
_PODIUM = re.compile(r"\bpodium\b")
# Ties add places, and so does a ranking that changes through a period.
_MORE_PLACES = re.compile(
    r"\b(?:including|incl\.?|or|and) ties\b|\bties (?:count|included)\b"
    r"|\ban? (?:\w+ )?(?:top|podium)\b|\b(?:ever|any|ranked|reach|enter|crack)\b"
)
_BLANK = re.compile(r"\b(above|over|below|under|at least|more than|by|before|after) ?(?:_{2,}|\.{3})")
_ONE_VALUE = re.compile(r"\b(?:how|what|where|range|number|margin)\b")
# A price can touch many levels on its way.
_MANY_VALUES = re.compile(
    r"\b(?:hits?|reach\w*|touch\w*|dips?|how (?:high|low)|numbers|years|days?|levels)\b"
)
# Ways to write a match between two sides. "Cup: A vs B" counts, but "A vs B: total goals" does not.
_CONTESTS = (
    re.compile(r"(?:[^:]+: )?(?!will )([^:]+?) (?:vs?\.?|versus|at|@) ([^:]+)"),
    re.compile(r"will (.+?) (?:beat|defeat) (.+)"),
    re.compile(r"(.+?) or (.+ (?:advance|win)s?\??)"),
)
_A_BET = re.compile(r"\b(?:by|over|under|wins?|scores?|to)\b|[-+]\d")
_ONE_WINNER = re.compile(
    r"\bwho(?: will|'ll| would)? (?:win|wins|won)\b|\b(?:winner|champion|mvp)\b(?!['’])"
    r"|\b(?:which|what) (?!will |does |did )(?:[\w-]+ ){1,3}?(?:will )?(?:win|wins|won)\b"
    r"|\bwho (?:will be|will become|is|was|became) (?:\S+ ){0,2}?(?:next|first)\b(?! (?:year|month|week))"
    r"|\bwho (?:will become|became) (?:the |prime |president|chancellor|mayor|pope|leader|speaker|ceo)"
    r"|\bwho will be (?:the \w+ nominee|elected (?:president|mayor))|^next [^:]+$"
)
_SUPERLATIVE = r"(?:#\d+|top|best|largest|biggest|richest|highest|most)"
# One place to fill, which may well go to someone unlisted.
_ONE_PLACE = re.compile(
    r"^(?:\d{4} )?(?:(?:democratic|republican|gop|presidential|party|senate|vp) )+nominee\b"
    r"|\bbe the (?:\w+ ){0,3}nominee\b|\bnominate as\b|\b(?:oscar|grammy|emmy|globe|award|prize) for\b"
    r"|\b(?:person|player|rookie|coach|manager|athlete|artist|album|song|record|game|word) of the year\b"
    r"|^best (?:picture|act(?:or|ress)|director)\b|\bparty will control\b|\brunner-up\b"
    r"|\bnext (?:team|club)\b|\b(?:first|second|third|\d+(?:st|nd|rd|th)|#\d+) (?:overall|pick|place)\b"
    rf"|^{_SUPERLATIVE} (?:[\w.-]+ ){{0,3}}?[\w-]*[^s\W](?:\?| (?:in|on|of|at|this|end)\b)"
    rf"|\b(?:be|is|has|have) the {_SUPERLATIVE}\b"
)
_ONE_DECISION = re.compile(r"\b(?:decision|action)\b")
_STEADY = re.compile(r"\b(?:no change|maintains?|unchanged)\b|^hold(?: rates| steady)?$")
# Wording under which several outcomes can come true, whatever else the title says.
_SEVERAL = re.compile(
    r"\b(?:winners|qualif(?:y|ies|iers)|nominated|nominations|nominees|relegat\w+|eliminated|medals?"
    r"|any|each|both|at least|says?|mention\w*|make the|reach the|props?|spreads?|totals?|finalists?"
    r"|(?:goal)?scorers?|scores?|touchdowns?|home runs?|by (?:over|more)|points|perform|attend|method"
    r"|first[ -](?:round|team)|clean sheets?|double chance|of these will \w+ win)\b"
    r"|\b(?:win|wins|won) (?:(?:an?|more|over|\d{1,3}\+?|their|its|his|her|multiple|in week) "
    r"|(?:gold|seats|oscars|grammys|emmys|awards)\b)"
    r"|\b(?:be|become|have|has|get|receive) an? "
    # "Which teams will", "Which states will X win"
    r"|\b(?:which|what) (?:[\w-]+ ){0,4}?\w+[^s\W]s (?:will|won|win|are|were|does|do|did)\b"
)


def filled_in(title: str, names: Sequence[str]) -> Sequence[str]:
    """Complete each label from the title's blank: "above ___" and "3" give "above 3".

    If the title has no blank, the labels are returned unchanged.
    """
    blank = _BLANK.search(title)
    return [f"{blank[1]} {name}" for name in names] if blank else names


def places(title: str) -> int | None:
    """Return how many places a title offers, such as 5 for "top 5" or 3 for "podium", or None."""
    top = _TOP.search(title)
    if top:
        return _NUMBER_WORDS.get(top[1]) or int(top[1])
    return 3 if _PODIUM.search(title) else None


def limits_places(title: str) -> bool:
    """Return whether the number of places is a firm limit, which it is not if ties count, for example."""
    return not _MORE_PLACES.search(title)


def asks_for_one_value(title: str) -> bool:
    """Return whether the title asks for a single number, as "how many seats" does."""
    return bool(_ONE_VALUE.search(title)) and ("how many" in title or not _MANY_VALUES.search(title))


def allows_several(title: str) -> bool:
    """Return whether the wording lets several outcomes come true, as "who will qualify" does."""
    return bool(_SEVERAL.search(title))


def asks_for_the_winner(title: str, names: Sequence[str]) -> bool:
    """Return whether exactly one of the outcomes must win, as in "who will win" or "a vs b"."""
    one_decision = _ONE_DECISION.search(title) and any(map(_STEADY.search, names))
    return bool(_ONE_WINNER.search(title) or one_decision) or _is_head_to_head(title, names)


def asks_for_one_place(title: str) -> bool:
    """Return whether the title offers one place, such as an award, that may go to someone unlisted."""
    return bool(_ONE_PLACE.search(title))


def _is_head_to_head(title: str, names: Sequence[str]) -> bool:
    """Return whether the title is a plain "A vs B" whose two sides are the two outcomes."""
    if len(names) != 2 or re.search(r"\b(?:who|which|what)\b", title) or any(map(_A_BET.search, names)):
        return False
    sides = [found.groups() for found in (contest.fullmatch(title) for contest in _CONTESTS) if found]
    return any(_cites(left, a) and _cites(right, b) for left, right in sides for a, b in (names, names[::-1]))


def _cites(side: str, name: str) -> bool:
    return name in side or bool(content_words(side) & content_words(name))
