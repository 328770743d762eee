"""Tells a page from what a site serves in its place: a bot check, a block, a consent form or an error.

Such a wall often comes with status 200, and the archive stores it like any page.
"""

import re

from foresay.domain.text import normalize
from foresay.research.extract import Page

# A page longer than this has content of its own, even if it is about walls.
_MAX_WALL_CHARS = 1500
# A page with this much besides the wall's words, such as the opening of a paid article, is worth reading.
_MIN_CONTENT_CHARS = 250
_TITLE_PARTS = re.compile(r"[|:·–—]| - ")
_SENTENCE_END = re.compile(r"(?<=[.!?])\s|\n")
_TITLE = re.compile(
    r"(?:please )?(?:just a moment|one moment(?:, please)?|one more step|please wait|un (?:instant|momento)"
    r"|nur einen moment|attention required"
    r"|(?:access|request) (?:to this page has been )?(?:denied|blocked|rejected)"
    r"|(?:(?:human|bot|robot|browser|security|vercel security) )(?:check(?:point)?|verification|challenge)"
    r"|client challenge|captcha|ddos-guard|are you (?:a )?(?:robot|human)|pardon our interruption"
    r"|(?:[45]\d\d )?(?:forbidden|(?:page )?not found|too many requests|service (?:temporarily )?unavailable)"
    r"|before you continue.*)[.!?… ]*"
)
_WALL_WORDS = re.compile(
    r"(?:verify|verifying|confirm|prove|know|sure|check)(?: that)?"
    r" you(?: are|'re) (?:not )?(?:a )?(?:human|robot|bot)"
    r"|are you (?:a )?(?:robot|human)|checking (?:your browser|if the site connection)"
    r"|security of your connection"
    r"|(?:enable|turn on|allow) (?:javascript|js|cookies)|javascript is (?:disabled|required|not available)"
    r"|(?:unusual|suspicious|automated) (?:traffic|activity|requests) from your|press (?:&|and) hold"
    r"|(?:complete|solve) the (?:captcha|security check|challenge)|you have been blocked|ray id|incident id"
    r"|permission to access|ddos protection by|(?:disable|turn off) (?:your|any) ad ?blocker"
    r"|(?:subscribe|sign in|log in|register) to (?:continue|keep) reading|we use cookies"
    r"|not available in your (?:country|region)"
)


def is_wall(page: Page) -> bool:
    """Return whether a page is short, and has a wall's title or little besides a wall's words."""
    if len(page.text) > _MAX_WALL_CHARS:
        return False
    sentences = [normalize(sentence) for sentence in _SENTENCE_END.split(page.text)]
    headings = [*map(normalize, _TITLE_PARTS.split(page.title)), sentences[0]]
    if any(map(_TITLE.fullmatch, headings)):
        return True
    content = [sentence for sentence in sentences if not _WALL_WORDS.search(sentence)]
    return len(content) < len(sentences) and sum(map(len, content)) < _MIN_CONTENT_CHARS
