"""Reads forecasts from a table that has a row for each outcome of each question."""

from collections import defaultdict
from datetime import datetime

from foresay.datasets.cases import abbreviate
from foresay.datasets.files import located
from foresay.datasets.syntax import is_blank, read_probability
from foresay.datasets.tables import Layout, Line, read_table
from foresay.domain.errors import InputError
from foresay.domain.forecast import Forecast
from foresay.domain.times import read_time

LAYOUT = Layout(
    {
        "forecaster": ("forecaster_id", "user_id", "user", "name", "person", "participant", "respondent"),
        "question": (),
        "title": (),
        "id": ("question_id", "market_ticker", "task_id"),
        "outcome": ("label", "market"),
        "probability": ("p_yes", "forecast", "prob", "p"),
        "as_of": ("as_of_date",),
    },
    required=("probability",),
    shares=("probability",),
)

_Answers = dict[str, tuple[float, str]]
"""Maps each outcome to its probability and its row. A blank outcome means the question's first one."""


def read_forecast_table(content: bytes | str, default_name: str) -> dict[str, list[Forecast]]:
    """Read a table of forecasts, and group them by forecaster. Rows with no probability are skipped."""
    table = read_table(content, LAYOUT)
    lines = table.lines
    # Outcomes under a header that we do not know would all be taken for the first.
    if lines and table.ignored and "outcome" not in lines[0].cells:
        unknown = abbreviate(table.ignored)
        message = f"the header lacks outcome; rename {unknown} if it holds them, or remove it"
        raise InputError(message, field="outcome")
    # Whoever fills in a sheet alone writes their name once, or not at all.
    names = {line["forecaster"] for line in lines} - {""}
    only_name = None if len(names) > 1 else next(iter(names), default_name)
    answers: defaultdict[tuple[str, str, datetime | None], _Answers] = defaultdict(dict)
    for line in (line for line in lines if not is_blank(line["probability"])):
        with located(line.place):
            as_of = None if is_blank(line["as_of"]) else read_time(line["as_of"], "as_of").first
            # Beside an id column, `question` is the title.
            question = line.need("id" if "id" in line.cells else "question")
            _add(answers[only_name or line.need("forecaster"), question, as_of], line)
    found: defaultdict[str, list[Forecast]] = defaultdict(list)
    for (name, question, as_of), given in answers.items():
        probabilities = {label: probability for label, (probability, _) in given.items()}
        p_yes = probabilities.pop("", None)
        found[name].append(Forecast(question, probabilities, as_of=as_of, variant=name, p_yes=p_yes))
    return dict(found)


def _add(given: _Answers, line: Line) -> None:
    outcome = line["outcome"]
    if outcome in given:
        raise InputError(f"is a duplicate of {given[outcome][1]}: the same forecaster, question and outcome")
    if given and "" in (outcome, *given):
        raise InputError("outcome: is blank in one row of this question but not in another", field="outcome")
    given[outcome] = read_probability(line["probability"]), line.place
