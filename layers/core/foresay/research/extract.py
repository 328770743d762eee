"""Extracts a page's main text, and picks the passages that are relevant to a question."""

import io
import logging
import re
import textwrap
import threading
import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from foresay.domain.text import clip, content_words, well_formed

# Raise this when `main_text` changes what it returns. It is in the key of every stored text.
EXTRACTION_VERSION = 1
MAX_PASSAGE_CHARS = 2000
_MAX_PAGE_CHARS = 100_000
_MAX_PDF_PAGES = 30
_LINE_CHARS = 700
# trafilatura shares one lxml parser between threads.
_extracting = threading.Lock()
log = logging.getLogger(__name__)
# trafilatura probes for a SOCKS library on import. It downloads nothing here.
warnings.filterwarnings("ignore", "SOCKS support")


@dataclass(frozen=True, slots=True)
class Page:
    """The title and main text of a web page or PDF."""

    title: str
    text: str
    """The text, with one passage on each line."""


def main_text(body: bytes, content_type: str) -> Page:
    """Extract the text of an HTML, PDF or plain-text page, without its menus, sidebars and comments.

    A page that cannot be read gives empty text.
    """
    try:
        if body.startswith(b"%PDF"):
            page = _from_pdf(body)
        elif content_type.startswith("text/plain"):
            page = Page("", _as_declared(body, content_type) or body.decode(errors="replace"))
        else:
            page = _from_html(_as_declared(body, content_type) or body)
    except Exception as error:  # noqa: BLE001 - the parsers raise many kinds on strangers' files
        log.debug("a page could not be read: %r", error)
        return Page("", "")
    return Page(clip(well_formed(page.title), 300), well_formed(page.text[:_MAX_PAGE_CHARS]))


def passages_on(topic: str, lines: Sequence[str]) -> str:
    """Return the passages that share the most words with the topic, and their neighbours, in page order."""
    wanted = content_words(topic)
    passages = [part for line in lines for part in textwrap.wrap(line, _LINE_CHARS)]
    shared = [0, *(len(wanted & content_words(passage)) for passage in passages), 0]
    scores = [4 * shared[at + 1] + shared[at] + shared[at + 2] for at in range(len(passages))]
    chosen, room = [], MAX_PASSAGE_CHARS
    for at in sorted(range(len(passages)), key=lambda at: -scores[at]):
        # If no passage shares a word, keep the opening: the search engine did find the page relevant.
        if (scores[at] or not any(scores)) and len(passages[at]) < room:
            chosen.append(at)
            room -= len(passages[at]) + 1
    return "\n".join(passages[at] for at in sorted(chosen))


def _as_declared(body: bytes, content_type: str) -> str | None:
    """Decode a page as UTF-8 if it is valid as that, else by the server's charset, else return None.

    trafilatura cannot be told the server's charset, and its own guess garbles accents in mostly English
    pages.
    """
    for encoding in ("utf-8", *re.findall(r'charset="?([\w-]+)', content_type, re.IGNORECASE)):
        with suppress(UnicodeError, LookupError):
            return body.decode(encoding)
    return None


def _from_html(body: bytes | str) -> Page:
    with _extracting:
        import trafilatura

        tree = trafilatura.load_html(body)
        if tree is None:
            return Page("", "")
        title = " ".join((tree.findtext(".//title") or "").split())
        # On a short page trafilatura falls back to all the text there is, so these go first.
        for side in tree.xpath("//aside|//nav|//footer|//*[@role='complementary' or @id='sidebar']"):
            side.drop_tree()
        return Page(title, trafilatura.extract(tree, include_comments=False, favor_precision=True) or "")


def _from_pdf(body: bytes) -> Page:
    from pypdf import PdfReader

    pages = PdfReader(io.BytesIO(body)).pages[:_MAX_PDF_PAGES]
    return Page("", "\n".join(" ".join(page.extract_text().split()) for page in pages))
