"""Hostile text must not make a pattern, the reply parser or the shape rules take more than linear time."""

import importlib
import pkgutil
import re
import time

from hypothesis import example, given, settings
from hypothesis import strategies as st

import foresay
from foresay.domain.shape import infer_shape
from foresay.forecasters.panel.parse import parse_reply

TOO_SHORT_TO_TIME_S = 0.03
UNITS = [*' 1a\n"<[{(/.-*#', "1,", "1.", "a ", "a-", '\\"', "<a ", ",“", ": "]
PIECES = st.sampled_from(
    [*UNITS, '"A"', "%", "}", "<think>", " vs ", "which ", "who will ", "above ", " to "]
)


def seconds(function, text):
    # This thread's CPU time, so that a busy machine does not count.
    started = time.thread_time()
    function(text)
    return time.thread_time() - started


def grows_too_fast(function, unit):
    """Return whether one long text takes far longer than fifty texts of a fiftieth of its length.

    Linear time takes as long, and quadratic time fifty times as long. The line is drawn at seven times, so
    that a machine whose speed changes between two timings gives the same verdict.
    """
    whole, parts = unit * 8000 + "\0!", [unit * 160 + "\0!"] * 50
    if any(seconds(function, whole) < TOO_SHORT_TO_TIME_S for _ in range(2)):
        return False
    at_once = min(seconds(function, whole) for _ in range(2))
    in_parts = min(seconds(lambda texts: list(map(function, texts)), parts) for _ in range(3))
    return at_once > 7 * in_parts


def package_patterns():
    """Yield the name of each compiled pattern at the top of a module, and the pattern."""
    for module in pkgutil.walk_packages(foresay.__path__, "foresay."):
        if not module.name.endswith("__main__"):
            for name, value in vars(importlib.import_module(module.name)).items():
                if isinstance(value, re.Pattern) and isinstance(value.pattern, str):
                    yield f"{module.name}.{name}", value


def is_slow(pattern):
    words = re.findall(r"(?<!\\)[a-z]{2,}", pattern.pattern)[:5]
    return any(grows_too_fast(pattern.findall, unit) for unit in [*UNITS, *(f"{word} " for word in words)])


def test_the_check_finds_a_quadratic_pattern():
    assert is_slow(re.compile(r"\d+x"))
    assert not is_slow(re.compile(r"(?<!\d)\d+x"))


def test_every_pattern_in_the_package_searches_in_linear_time():
    """A pattern that is only ever matched at the start of a text passes once it begins with `^`."""
    assert [name for name, pattern in package_patterns() if is_slow(pattern)] == []


@settings(max_examples=25)
@given(st.lists(PIECES, max_size=2), st.lists(PIECES, min_size=1, max_size=3))
@example(["{\n"], [" "])
@example(['{"A": '], ["1"])
@example(['{"A": "'], ["1"])
@example(["{"], ['"'])
@example(["["], ['{"p": 1},'])
@example([], ["a vs "])
def test_long_replies_titles_and_labels_are_read_quickly(start, repeated):
    text = ("".join(start) + "".join(repeated) * 50_000)[:50_000] + "x:}"
    assert seconds(lambda reply: parse_reply(reply, ["A", "B"]), text) < 1
    assert seconds(lambda title: infer_shape(title, [title[:499], title[-500:]]), text) < 1
