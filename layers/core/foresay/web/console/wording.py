"""Names the forms' fields, and puts those names in messages that were written for the command line."""

import re
from dataclasses import replace

from foresay.scoring.report import Report

LABELS = {
    "title": "Question",
    "outcomes": "Outcomes",
    "shape": "How many can win",
    "prices": "Market prices",
    "rules": "Rules",
    "as_of_date": "As of",
    "file": "File",
    "name": "Store it as",
    "column": "Columns",
    "day_first": "Order of dates",
    "skip_bad_rows": "Skip bad rows",
    "encoding": "Encoding",
    "dataset": "Dataset",
    "variant": "Variants",
    "variants": "Variants",
    "max_usd": "Cap in dollars",
    "as_of": "Cutoff date",
    "lead": "Lead before the close",
    "sample": "Sample of events",
    "seed": "Seed",
    "where": "Filters",
    "split": "Half",
    "type": "Kind of answer",
    "min": "Lowest",
    "max": "Highest",
    "unit": "Unit",
    "limit": "Only the first",
    "workers": "Forecasts at once",
    "run_id": "Name",
    "batch": "Use the batch API",
    "fresh": "Draw fresh replies",
    "live": "Forecast open questions now",
    "include_open": "Include open questions",
    "allow_contaminated": "Allow contaminated questions",
    "against": "Results from",
    "rule": "Scoring rule",
    "min_gain": "Gain needed to promote",
    "organization": "Organization",
    "model": "Model",
    "model_organization": "Who made the model",
    "number": "Entry number",
    "allow_missing": "Allow missing rows",
}
"""Maps each JSON key, which is also a flag's name, to the label of its field."""

_KEY = re.compile(r"(\w{1,30})(?:\.\w{1,30})?: ")
# A command in backticks is matched first, so that its flags stay as they are.
_FLAG = re.compile(
    r"`[^`]{1,2000}`|(?<![\w-])--(?:column (?P<ours>\w{1,30})=(?:NAME|KEY|outcome)"
    r"|(?P<flag>[a-z-]{1,30})(?: or --month-first)?)"
)


def in_form_words(message: str) -> str:
    """Replace the JSON key that starts a message, and each flag in it, with the label of that field.

    For example, "seed: give --sample too" becomes "Seed: give “Sample of events” too".
    """
    key = _KEY.match(message)
    if key and key[1] in LABELS:
        message = f"{LABELS[key[1]]}: {message[key.end() :]}"
    return _FLAG.sub(_label, message.replace("`foresay forecast`", "--live"))


def report_in_form_words(report: Report) -> Report:
    """Return a report whose warnings name the forms' fields."""
    variants = {
        name: replace(scores, warnings=tuple(map(in_form_words, scores.warnings)))
        for name, scores in report.variants.items()
    }
    return replace(report, warnings=tuple(map(in_form_words, report.warnings)), variants=variants)


def _label(found: re.Match[str]) -> str:
    if found["ours"]:
        return f"“{found['ours']}” under {LABELS['column']}"
    label = LABELS.get((found["flag"] or "").replace("-", "_"))
    return f"“{label}”" if label else found[0]
