"""Fakes of Anthropic's and OpenAI's batch APIs. Requests are checked, run and billed when a batch ends."""

import email
import json
import re
import threading
from dataclasses import dataclass, field
from datetime import UTC, datetime

from tests.fakes.server import Response

_TOO_MANY_TOKENS = "Enqueued token limit reached"
_CUSTOM_ID = re.compile(r"[a-zA-Z0-9_-]{1,64}")


def anthropic_error(status, kind, message):
    return Response({"type": "error", "error": {"type": kind, "message": message}}, status)


def openai_error(status, message):
    return Response({"error": {"message": message}}, status)


@dataclass
class Batch:
    id: str
    vendor: str
    requests: dict
    """Each request's body, by its custom id."""
    created_at: datetime
    metadata: dict | None = None
    error: str = ""
    polls: int = 0
    canceled: bool = False
    results: dict | None = field(default=None, repr=False)
    """Once it has ended: a Response, "expired" or "canceled" for each custom id."""


class Batches:
    """Holds the batches of both vendors."""

    def __init__(self, run_message, run_completion):
        self.most_queued = None
        """The most requests in one of OpenAI's batches, which stands for its limit on queued tokens."""
        self.submitted = []
        self.polls_to_end = 1
        """A batch ends when it is polled for this time. With None it stays open until `end` or a cancel."""
        self.fate = lambda position, body: None
        """Gives "errored" or "expired" for a request, or None to run it."""
        self.done_before_cancel = 0
        """How many of a cancelled batch's requests had been run already."""
        self.max_requests = {"anthropic": 100_000, "openai": 50_000}
        self.max_bytes = {"anthropic": 256_000_000, "openai": 200_000_000}
        self.page_size = 100
        self.now = lambda: datetime.now(UTC)
        self._run = {"anthropic": run_message, "openai": run_completion}
        self._files = {}
        self._lock = threading.RLock()

    def end(self, *batches):
        """End these batches now, or with no argument every open one."""
        with self._lock:
            for batch in batches or self.submitted:
                if batch.results is None:
                    ran = [(key, self._outcome(batch, at, key)) for at, key in enumerate(batch.requests)]
                    batch.results = dict(reversed(ran))

    def anthropic(self, request):
        with self._lock:
            batch_id, _, action = request.path.removeprefix("/v1/messages/batches")[1:].partition("/")
            if not batch_id and request.method == "POST":
                return self._create_anthropic(request)
            if not batch_id:
                return self._page("anthropic", request.query.get("after_id"), _as_anthropic)
            batch = self._touch("anthropic", batch_id, action)
            if not batch:
                return anthropic_error(404, "not_found_error", batch_id)
            if action == "results" and batch.results is not None:
                return Response(_lines(_anthropic_line(*each) for each in batch.results.items()))
            if action == "results" or (action == "cancel" and batch.results is not None):
                return anthropic_error(400, "invalid_request_error", f"cannot give {action} in this state")
            return Response(_as_anthropic(batch))

    def openai(self, request):
        with self._lock:
            kind, name, action = [*request.path.split("/")[2:], "", ""][:3]
            if kind == "files":
                return self._download(name) if name else self._upload(request)
            if not name and request.method == "POST":
                return self._create_openai(request.json)
            if not name:
                return self._page("openai", request.query.get("after"), _as_openai)
            batch = self._touch("openai", name, action)
            if not batch:
                return openai_error(404, f"No batch found with id {name}")
            if action == "cancel" and batch.results is not None:
                return openai_error(409, "Cannot cancel a batch that has ended")
            return Response(_as_openai(batch))

    def _create_anthropic(self, request):
        items = [(item["custom_id"], item["params"]) for item in request.json["requests"]]
        if len(request.body) > self.max_bytes["anthropic"]:
            return anthropic_error(413, "request_too_large", "the batch is too large")
        fault = self._fault("anthropic", items)
        if fault:
            return anthropic_error(400, "invalid_request_error", fault)
        return Response(_as_anthropic(self._add("anthropic", items)))

    def _upload(self, request):
        head = f"content-type: {request.headers['content-type']}\r\n\r\n".encode()
        parts = email.message_from_bytes(head + request.body).get_payload()
        form = {p.get_param("name", header="content-disposition"): p.get_payload(decode=True) for p in parts}
        if form["purpose"] != b"batch" or len(form["file"]) > self.max_bytes["openai"]:
            return openai_error(400, "the file's purpose or size is wrong")
        name = f"file-{len(self._files)}"
        self._files[name] = form["file"]
        return Response({"id": name, "object": "file"})

    def _download(self, name):
        batch_id, _, kind = name.rpartition("-")
        batch = self._find("openai", batch_id)
        if not batch or batch.results is None:
            return openai_error(404, f"No such file {name}")
        return Response(_lines(_openai_files(batch)[kind]))

    def _create_openai(self, body):
        if body["completion_window"] != "24h" or body["input_file_id"] not in self._files:
            return openai_error(400, "completion_window or input_file_id is wrong")
        lines = [json.loads(line) for line in self._files[body["input_file_id"]].splitlines()]
        items = [(line["custom_id"], line["body"]) for line in lines]
        batch = self._add("openai", items, body.get("metadata"))
        batch.error = self._fault("openai", items)
        if len({sent["model"] for _, sent in items}) > 1:
            batch.error = "a batch may use only one model"
        if {(line["method"], line["url"]) for line in lines} != {("POST", body["endpoint"])}:
            batch.error = f"every line must POST to {body['endpoint']}"
        if self.most_queued is not None and len(lines) > self.most_queued:
            batch.error = _TOO_MANY_TOKENS
        # The file is validated later, so even a bad one is accepted at first.
        accepted = _as_openai(batch) | {"status": "validating", "errors": None}
        batch.results = {} if batch.error else None
        return Response(accepted)

    def _fault(self, vendor, items):
        ids = [key for key, _ in items]
        if not 1 <= len(ids) <= self.max_requests[vendor]:
            return f"a batch holds 1 to {self.max_requests[vendor]} requests"
        if len(set(ids)) < len(ids) or not all(map(_CUSTOM_ID.fullmatch, ids)):
            return "custom_id must be unique, and 1 to 64 letters, digits, hyphens or underscores"
        return ""

    def _add(self, vendor, items, metadata=None):
        self.submitted.append(
            Batch(f"batch_{len(self.submitted)}", vendor, dict(items), self.now(), metadata)
        )
        return self.submitted[-1]

    def _find(self, vendor, batch_id):
        return next((b for b in self.submitted if (b.vendor, b.id) == (vendor, batch_id)), None)

    def _touch(self, vendor, batch_id, action):
        """Return a batch, after applying a cancel or letting time pass for a poll."""
        batch = self._find(vendor, batch_id)
        if batch and batch.results is None and action == "cancel":
            batch.canceled = True
        elif batch and not action:
            batch.polls += 1
            if batch.canceled or (self.polls_to_end and batch.polls >= self.polls_to_end):
                self.end(batch)
        return batch

    def _page(self, vendor, after, describe):
        newest_first = [batch for batch in reversed(self.submitted) if batch.vendor == vendor]
        rest = (
            newest_first[[batch.id for batch in newest_first].index(after) + 1 :] if after else newest_first
        )
        page = rest[: self.page_size]
        return Response({"data": list(map(describe, page)), "has_more": len(rest) > len(page)})

    def _outcome(self, batch, position, key):
        if batch.canceled and position >= self.done_before_cancel:
            return "canceled"
        fate = self.fate(position, batch.requests[key])
        if fate == "errored":
            return anthropic_error(500, "api_error", "Internal server error")
        return fate or self._run[batch.vendor](batch.requests[key], batch=True)


def _lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def _anthropic_line(key, outcome):
    if isinstance(outcome, str):
        return {"custom_id": key, "result": {"type": outcome}}
    if outcome.status == 200:
        return {"custom_id": key, "result": {"type": "succeeded", "message": outcome.body}}
    return {"custom_id": key, "result": {"type": "errored", "error": outcome.body}}


def _as_anthropic(batch):
    counts = dict.fromkeys(("processing", "succeeded", "errored", "canceled", "expired"), 0)
    status = "ended"
    if batch.results is None:
        counts["processing"], status = len(batch.requests), "canceling" if batch.canceled else "in_progress"
    for each in (batch.results or {}).items():
        counts[_anthropic_line(*each)["result"]["type"]] += 1
    created = batch.created_at.isoformat().replace("+00:00", "Z")
    return {"id": batch.id, "processing_status": status, "request_counts": counts, "created_at": created}


def _openai_files(batch):
    files = {"output": [], "error": []}
    for key, outcome in (batch.results or {}).items():
        if isinstance(outcome, str):
            code = "batch_expired" if outcome == "expired" else "batch_cancelled"
            files["error"].append({"custom_id": key, "response": None, "error": {"code": code}})
        else:
            response = {"status_code": outcome.status, "body": outcome.body}
            line = {"custom_id": key, "response": response, "error": None}
            files["output" if outcome.status == 200 else "error"].append(line)
    return files


def _openai_status(batch):
    if batch.results is None:
        return "cancelling" if batch.canceled else "in_progress"
    if batch.error:
        return "failed"
    if batch.canceled:
        return "cancelled"
    return "expired" if "expired" in batch.results.values() else "completed"


def _as_openai(batch):
    files = _openai_files(batch)
    code = "token_limit_exceeded" if batch.error == _TOO_MANY_TOKENS else "invalid_request"
    counts = {"total": len(batch.requests), "completed": len(files["output"]), "failed": len(files["error"])}
    return {
        "id": batch.id,
        "status": _openai_status(batch),
        "created_at": int(batch.created_at.timestamp()),
        "metadata": batch.metadata,
        "request_counts": counts,
        "errors": {"data": [{"code": code, "message": batch.error}]} if batch.error else None,
        **{f"{kind}_file_id": f"{batch.id}-{kind}" if lines else None for kind, lines in files.items()},
    }
