"""Translates between Metaculus's JSON and our questions, forecasts and results, in both directions."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

from foresay.datasets.cells import read_truth
from foresay.domain.distribution import Distribution
from foresay.domain.errors import FieldError
from foresay.domain.event import read_event
from foresay.domain.forecast import Forecast
from foresay.domain.names import first_outcome, is_binary, matching_label
from foresay.domain.question import Question, Resolution, Result
from foresay.domain.scale import Scale
from foresay.domain.scale_reading import SCALE_KEYS
from foresay.domain.text import normalize
from foresay.domain.times import iso, read_time
from foresay.scoring.metaculus import LEAST_PROBABILITY, cdf_to_send, probabilities_to_send
from foresay.services.metaculus import SERVICE, Json

_TEXTS = ("description", "resolution_criteria", "fine_print")
_KEPT = ("type", "options", "unit", "open_lower_bound", "open_upper_bound", *SCALE_KEYS)


@dataclass(frozen=True, slots=True)
class Asked:
    """One question of a post, with the title and texts that its group or its condition give it."""

    post_id: int
    raw: Json

    @property
    def name(self) -> str:
        return f"{SERVICE}-{self.raw['id']}"

    @property
    def forecast_at(self) -> datetime | None:
        """When our latest forecast was made, if we have made one."""
        mine = self.raw.get("my_forecasts") or {}
        made = filter(None, [mine.get("latest"), *(mine.get("history") or ())])
        return max(
            (datetime.fromtimestamp(float(each.get("start_time") or 0), UTC) for each in made), default=None
        )

    def time(self, key: str) -> datetime | None:
        """Return one of its times, such as `scheduled_close_time`."""
        return read_time(self.raw[key], key).first if self.raw.get(key) else None

    def question(self) -> Question:
        """Return it as a forecaster sees it. The actual close is left out, since a result moves it."""
        body = {key: self.raw.get(key) for key in ("title", *_TEXTS, *_KEPT)}
        question = read_event(body).question
        if question.scale and not question.scale.is_bounded:
            raise FieldError("scaling", "its range is missing")
        return replace(
            question,
            id=self.name,
            event_id=f"{SERVICE}-post-{self.post_id}",
            source=SERVICE,
            horizon=self.time("scheduled_resolve_time") or self.time("scheduled_close_time"),
            opened_at=self.time("open_time"),
            scheduled_close=self.time("scheduled_close_time"),
        )

    def resolution(self, question: Question, now: datetime) -> Resolution | None:
        """Return its result for the question that we were asked, or None until it has one."""
        if self.raw.get("status") != "resolved":
            return None
        # The site hides the result of a question that this account did not forecast.
        written = str(self.raw.get("resolution") or "void")
        is_a_later_option = written in (self.raw.get("all_options_ever") or self.raw.get("options") or ())
        if is_a_later_option and not matching_label(written, question.labels):
            written = question.labels[-1]
        truth = read_truth([written], question) or Resolution(
            dict.fromkeys(question.labels, Result.VOID), None
        )
        scores = (self.raw.get("my_forecasts") or {}).get("score_data") or {}
        return replace(
            truth,
            known_at=self.time("actual_resolve_time") or self.time("resolution_set_time") or now,
            closed_at=self.time("actual_close_time"),
            origin=SERVICE,
            site_scores={
                name: float(value) for name, value in scores.items() if isinstance(value, int | float)
            },
        )


def questions_in(post: Json) -> Iterator[Asked]:
    """Yield a post's one question, each of a group's, or both branches of a conditional."""
    title, group, conditional = (
        post.get("title") or "",
        post.get("group_of_questions") or {},
        post.get("conditional"),
    )
    if post.get("question"):
        question = post["question"]
        yield Asked(
            post["id"], {"status": post.get("status")} | question | {"title": question.get("title") or title}
        )
    for question in group.get("questions", ()):
        texts = {key: question.get(key) or group.get(key) for key in _TEXTS}
        label = question.get("label") or question.get("title")
        yield Asked(post["id"], question | texts | {"title": f"{title} ({label})"})
    for branch, word in (("question_yes", "Yes"), ("question_no", "No")) if conditional else ():
        assert conditional
        condition, child = conditional["condition"], conditional["condition_child"]
        texts = {
            key: f"{child.get(key) or ''}\n\nOf the condition: {condition[key]}"
            if condition.get(key)
            else child.get(key)
            for key in _TEXTS
        }
        given = f'{child["title"]} Assume that "{condition["title"]}" resolves {word}.'
        own = {key: value for key, value in conditional[branch].items() if value is not None}
        yield Asked(post["id"], {key: child.get(key) for key in _KEPT} | own | texts | {"title": given})


def post_id_of(question: Question) -> int:
    """Return the id of the post that a question came from."""
    return int(question.event_id.rpartition("-")[2])


def forecast_item(forecast: Forecast, asked: Asked) -> Json:
    """Return a forecast as the site takes it, changed as little as its checks allow."""
    scale = asked.question().scale
    if scale and forecast.quantiles:
        value: Json = {"continuous_cdf": cdf_to_send(forecast.quantiles, scale)}
    elif asked.raw["type"] == "binary":
        value = {
            "probability_yes": min(
                1 - LEAST_PROBABILITY, max(LEAST_PROBABILITY, forecast.probabilities["Yes"])
            )
        }
    else:
        repaired = probabilities_to_send(list(forecast.probabilities.values()))
        value = {"probability_yes_per_category": dict(zip(forecast.probabilities, repaired, strict=True))}
    return {"question": asked.raw["id"], **value}


def belief_in(item: Mapping[str, Any], question: Question) -> Any:
    """Read a forecast that a bot sent to the site, as a forecaster would have returned it."""
    scale = question.scale
    if scale:
        cdf = item["continuous_cdf"]
        if len(cdf) != scale.buckets + 1:
            raise ValueError(f"continuous_cdf needs {scale.buckets + 1} values")
        edges = (scale.written(scale.value_at(at / scale.buckets)) for at in range(len(cdf)))
        return Distribution(dict(zip((min(1, max(0, round(p, 10))) for p in cdf), edges, strict=True)))
    if is_binary(question.labels):
        return {first_outcome(question.labels): item["probability_yes"]}
    return {label: p for label, p in item["probability_yes_per_category"].items() if p is not None}


def as_post(question: Question, today: datetime, tournament_id: int) -> Json:
    """Write a question as an open post with no result, for a bot that expects to read one from the site."""
    closes_at = question.scheduled_close or question.horizon
    times = {
        "open_time": iso(min(question.opened_at or today, today)),
        "scheduled_close_time": closes_at and iso(closes_at),
        "scheduled_resolve_time": question.closes_at and iso(question.closes_at),
    }
    title = question.title
    if len(question.labels) == 1 and normalize(question.labels[0]) != "yes":
        title += f" ({question.labels[0]})"
    inner: Json = {
        "id": 1, "post_id": 1, "title": title, "status": "open", "resolution": None, "unit": "", "label": "",
        "description": question.background, "resolution_criteria": question.rules, "fine_print": "",
        "question_weight": 1.0, "my_forecasts": {"history": [], "latest": None}, "aggregations": {}, **times,
    }  # fmt: skip
    if question.scale:
        inner |= _scaling(question.scale)
    elif is_binary(question.labels):
        inner["type"] = "binary"
    else:
        inner |= {
            "type": "multiple_choice",
            "group_variable": "option",
            "options": list(question.labels),
            "all_options_ever": list(question.labels),
        }
    project = {"id": tournament_id, "slug": "foresay", "name": "Foresay"}
    return {
        "id": 1, "title": title, "status": "open", "question": inner, "published_at": times["open_time"],
        "nr_forecasters": 0, "forecasts_count": 0, **times,
        "projects": {"default_project": project, "tournament": [project]},
    }  # fmt: skip


def _scaling(scale: Scale) -> Json:
    shared = {
        "open_lower_bound": scale.open_low,
        "open_upper_bound": scale.open_high,
        "inbound_outcome_count": scale.buckets,
    }
    axis = {
        "range_min": scale.ends[0],
        "range_max": scale.ends[1],
        "nominal_min": scale.low,
        "nominal_max": scale.high,
        "zero_point": scale.zero if scale.log else None,
        "continuous_range": [
            scale.written(scale.value_at(at / scale.buckets)) for at in range(scale.buckets + 1)
        ],
    }
    return {"type": scale.kind.value, "unit": scale.unit, "scaling": axis | shared, **shared}
