"""Writes forecasts as a hub's model output: one CSV file for each round."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Sequence

from foresay.domain.distribution import LEVELS
from foresay.domain.errors import FieldError, InputError, Notice, flag, notice
from foresay.domain.forecast import Forecast
from foresay.domain.question import Case
from foresay.domain.scale import Scale, ScaleKind


def hub_submission(
    forecasts: Sequence[Forecast], cases: Sequence[Case], team: str, model: str
) -> dict[str, bytes]:
    """Return the files of a team's entry, by their paths under the hub's `model-output`."""
    # A hub's names hold only letters, digits and underscores, with one hyphen between team and model.
    name = "-".join(
        re.sub(r"\W+", "_", part, flags=re.ASCII).strip("_")[:16] or "model" for part in (team, model)
    )
    questions = {case.question.id: case.question for case in cases}
    rounds = defaultdict(list)
    for forecast in forecasts:
        question, belief = questions.get(forecast.id), forecast.quantiles
        if not (question and question.hub_task and question.scale):
            raise FieldError("format", f"hubverse is for a hub's questions, and {forecast.id!r:.80} is none")
        if not belief:
            continue
        for level in question.hub_task.levels or LEVELS:
            value = _allowed(belief.ppf(level), question.scale)
            row = dict(question.hub_task.ids) | {
                "output_type": "quantile",
                "output_type_id": level,
                "value": value,
            }
            rounds[question.group].append(row)
    files = {}
    for reference, rows in rounds.items():
        sheet = io.StringIO()
        writer = csv.DictWriter(
            sheet, list({column: None for row in rows for column in row}), "NA", lineterminator="\n"
        )
        writer.writeheader()
        writer.writerows(rows)
        files[f"{name}/{reference}-{name}.csv"] = sheet.getvalue().encode()
    return files


def missing_tasks(
    forecasts: Sequence[Forecast], cases: Sequence[Case], *, allow_missing: bool
) -> list[Notice]:
    """Warn of the questions that an entry lacks, or raise if the hub requires one of them."""
    made = {forecast.id for forecast in forecasts if forecast.quantiles}
    rounds = {case.question.group for case in cases if case.question.id in made}
    missing = [
        case.question for case in cases if case.question.group in rounds and case.question.id not in made
    ]
    required = [question.id for question in missing if question.hub_task and question.hub_task.required]
    if required and not allow_missing:
        raise InputError(
            f"the hub requires {len(required):,} questions that have no forecast, such as {required[0]!r};"
            f" forecast them, or give " + flag("allow_missing"),
            field="allow_missing",
        )
    text = f"{len(missing):,} questions of these rounds have no forecast"
    return [notice("rows_missing", text, count=len(missing))] if missing else []


def _allowed(value: float, scale: Scale) -> float:
    value = max(value, value if scale.low is None else scale.low)
    value = min(value, value if scale.high is None else scale.high)
    return round(value) if scale.kind is ScaleKind.DISCRETE else value
