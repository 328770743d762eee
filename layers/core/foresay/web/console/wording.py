"""Names the forms' fields, and puts those names in messages."""

from foresay.backtest.records import RUN_CAP_SETTING
from foresay.domain.errors import Option, Phrase, flag
from foresay.domain.trace import Step, StepKind
from foresay.scoring.graded import Rule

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

# Only whole phrases are looked for, since a user's own text may hold something like a flag.
_STORED_ADVICE = (
    RUN_CAP_SETTING,
    "Give " + flag("as_of") + ", or",
    *(flag("rule") + f" {rule} compares those" for rule in Rule),
)


def in_form_words(message: str) -> str:
    """Return a message with each option that it names under the label of its field.

    For example, "seed: give --sample too" becomes "Seed: give “Sample of events” too". Text that was read
    from the store no longer knows its options, and keeps their flags.
    """
    return message.naming(_label) if isinstance(message, Phrase) else message


def run_note(note: str) -> str:
    """Return a run's note, warning or doubt, with the form's fields in the advice that it gives."""
    for advice in _STORED_ADVICE:
        note = note.replace(advice, in_form_words(advice))
    return note


def step_name(step: Step) -> str:
    """Name a step's kind. A note is stored as a belief, but states one only if it has probabilities."""
    if step.kind is StepKind.BELIEF and not step.probabilities:
        return "Note"
    return "Model call" if step.kind is StepKind.CALL else step.kind.capitalize()


def _label(option: Option) -> str:
    label = LABELS.get(option.name)
    if not label:
        return option.written
    if option.column:
        return f"“{option.column}” under {label}"
    return label if option.written.startswith(option.name) else f"“{label}”"
