"""Metaculus's API, with the checks that its server makes on a forecast."""

import itertools
import threading
import time
from urllib.parse import parse_qs

from tests.fakes.server import Response

TOKEN = "metaculus-test-token"
FIELDS = {"binary": "probability_yes", "multiple_choice": "probability_yes_per_category"}


def cdf_is_accepted(cdf, count, open_low, open_high):
    cdf = [round(value, 10) for value in cdf]
    steps = [round(b - a, 9) for a, b in itertools.pairwise(cdf)]
    return (
        len(cdf) == count + 1
        and all(round(0.01 / count, 9) <= step <= 40 / count for step in steps)
        and (cdf[0] >= 0.001 if open_low else cdf[0] == 0)
        and (cdf[-1] <= 0.999 if open_high else cdf[-1] == 1)
    )


def is_accepted(item, question):
    field = FIELDS.get(question["type"], "continuous_cdf")
    if set(item) != {"question", field}:
        return False
    value = item[field]
    if question["type"] == "binary":
        return 0.001 <= value <= 0.999
    if question["type"] == "multiple_choice":
        in_range = all(0.001 <= p <= 0.999 for p in value.values())
        return (
            set(value) == set(question["options"]) and in_range and abs(sum(value.values()) - 1) <= 1.001e-5
        )
    scaling = question["scaling"]
    return cdf_is_accepted(
        value,
        scaling["inbound_outcome_count"] or 200,
        scaling["open_lower_bound"],
        scaling["open_upper_bound"],
    )


def scaled(kind, low, high, *, zero=None, count=None, open_low=False, open_high=True):
    scaling = {"range_min": low, "range_max": high, "zero_point": zero, "inbound_outcome_count": count}
    return {"type": kind, "scaling": scaling | {"open_lower_bound": open_low, "open_upper_bound": open_high}}


KINDS = (
    {"type": "binary"},
    {"type": "multiple_choice", "options": ["Ash", "Elm", "Other"]},
    scaled("numeric", 0, 100, open_low=True),
    scaled("numeric", 1, 10_000, zero=0),
    scaled("discrete", -0.5, 10.5, count=11),
    scaled("date", 1_830_297_600, 1_861_920_000),
)


class Metaculus:
    """One tournament, `cup`. `lose_replies` stores that many forecasts and then answers 504."""

    def __init__(self):
        self.posts, self.questions, self.comments, self.order = [], {}, [], []
        self.lose_replies = 0
        self._ids, self._lock = itertools.count(1000), threading.Lock()

    def question(self, closes="2099-01-01T00:00:00Z", **fields):
        number = next(self._ids)
        mine = {"history": [], "latest": None, "score_data": {}}
        made = {
            "id": number,
            "title": f"What of match {number}?",
            "status": "open",
            "type": "binary",
            "resolution": None,
        }
        self.questions[number] = (
            made
            | {"scheduled_close_time": closes, "actual_close_time": closes, "my_forecasts": mine}
            | fields
        )
        return self.questions[number]

    def add(self, **content):
        self.posts.append(
            {"id": len(self.posts) + 1, "title": f"Post {len(self.posts) + 1}", "status": "open"} | content
        )

    def add_mixed(self, count):
        """Add this many questions to forecast, with a group, a conditional and a notebook among them."""
        parts = [self.question(label=name, **KINDS[2]) for name in ("May", "June")]
        self.add(
            group_of_questions={
                "description": "Shared text.",
                "questions": [*parts, {**parts[0], "id": 1, "status": "closed"}],
            }
        )
        branches = {"question_yes": self.question(), "question_no": self.question()}
        self.add(
            conditional={
                "condition": {"title": "Will it rain?"},
                "condition_child": {"title": "Will they play?"},
                **branches,
            }
        )
        self.add(notebook={"markdown": "News."})
        for kind in itertools.islice(itertools.cycle(KINDS), count - 4):
            self.add(question=self.question(**kind))

    def counts(self):
        return [len(question["my_forecasts"]["history"]) for question in self.questions.values()]

    def __call__(self, request):
        if request.headers.get("authorization") != f"Token {TOKEN}":
            return Response({"detail": "Invalid token."}, 403)
        path = request.path.removeprefix("/api")
        with self._lock:
            if path == "/users/me/":
                return Response({"id": 7, "username": "our-bot"})
            if path == "/posts/":
                return self._listing(parse_qs(request.target.partition("?")[2]))
            if path.startswith("/posts/"):
                return Response(self.posts[int(path.split("/")[2]) - 1])
            return (
                self._store(request.json)
                if path == "/questions/bulk-forecast-comment/"
                else Response("", 404)
            )

    def _listing(self, query):
        if query["tournaments"] != ["cup"] or query["with_cp"] != ["true"]:
            return Response({"tournaments": ["Does not exist."]}, 400)
        start, posts = (
            int(query["offset"][0]),
            [post for post in self.posts if post["status"] in query["statuses"]],
        )
        return Response(
            {"next": "always", "results": posts[start : start + min(100, int(query["limit"][0]))]}
        )

    def _store(self, body):
        asked = [(item, self.questions[item["question"]]) for item in body["forecasts"]]
        if any(question["status"] != "open" for _, question in asked):
            return Response({"error": "Question is closed."}, 405)
        if not all(comment["is_private"] and comment["text"] for comment in body["comments"]):
            return Response({"detail": "A bot's comment must be private."}, 403)
        if not all(is_accepted(*pair) for pair in asked):
            return Response({"non_field_errors": ["Invalid forecast."]}, 400)
        for item, question in asked:
            mine = question["my_forecasts"]
            mine["latest"] = {"start_time": time.time(), "item": item}
            mine["history"].append(mine["latest"])
            self.order.append(question["id"])
        self.comments += body["comments"]
        self.lose_replies -= 1
        return Response("<html>Gateway timeout</html>", 504) if self.lose_replies >= 0 else Response({}, 201)
