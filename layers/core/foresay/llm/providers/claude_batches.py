"""The client for Anthropic's Message Batches API."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from foresay.domain.errors import ServiceError
from foresay.domain.text import clip
from foresay.llm.batches import (
    MAX_RESULT_BYTES,
    BatchResult,
    BatchStatus,
    BatchSubmission,
    Match,
    Outcome,
    json_lines,
    pages,
)
from foresay.llm.chat import ChatRequest
from foresay.llm.providers.claude import Claude, message_parameters, read_message
from foresay.llm.providers.connection import SCHEMA_RATE_LIMIT
from foresay.runtime.deadline import Deadline
from foresay.services.http import checking_reply_form

_PATH = "/v1/messages/batches"
_PASSING_ERRORS = ("api_error", "overloaded_error", "rate_limit_error", "timeout_error")


@dataclass
class ClaudeBatches:
    """Implements `BatchClient`. A batch has no metadata here, so each request's id carries its label."""

    client: Claude

    def submit(
        self, submission: BatchSubmission, requests: Mapping[str, ChatRequest], deadline: Deadline
    ) -> str:
        items = [
            {"custom_id": f"{submission.label}-{key}", "params": message_parameters(chat)}
            for key, chat in requests.items()
        ]
        with checking_reply_form(self.client.service):
            return str(self.client.request("POST", _PATH, deadline, json={"requests": items}).json()["id"])

    def find(self, submission: BatchSubmission, deadline: Deadline) -> Match | None:
        """Look among recent batches of the right size. Only an ended one shows its requests' ids."""

        def page(after: str | None) -> Any:
            query = {"limit": "100"} | ({"after_id": after} if after else {})
            return self.client.request("GET", _PATH, deadline, params=query).json()

        possible = None
        with checking_reply_form(self.client.service):
            for batch in pages(page):
                if datetime.fromisoformat(batch["created_at"]) < submission.earliest:
                    break
                status = _status(batch)
                if status.total != submission.size:
                    continue
                if not status.ended:
                    possible = Match(batch["id"], certain=False)
                elif self._has_label(batch["id"], submission.label, deadline):
                    return Match(batch["id"])
        return possible

    def poll(self, batch_id: str, deadline: Deadline) -> BatchStatus:
        with checking_reply_form(self.client.service):
            return _status(self.client.request("GET", f"{_PATH}/{batch_id}", deadline).json())

    def results(self, batch_id: str, deadline: Deadline) -> list[BatchResult]:
        with checking_reply_form(self.client.service):
            return [self._result(line) for line in json_lines(self._download(batch_id, deadline))]

    def cancel(self, batch_id: str, deadline: Deadline) -> None:
        try:
            self.client.request("POST", f"{_PATH}/{batch_id}/cancel", deadline)
        except ServiceError:
            if not self.poll(batch_id, deadline).ended:
                raise

    def _download(self, batch_id: str, deadline: Deadline) -> bytes:
        path = f"{_PATH}/{batch_id}/results"
        return self.client.request("GET", path, deadline, max_bytes=MAX_RESULT_BYTES).body

    def _has_label(self, batch_id: str, label: str, deadline: Deadline) -> bool:
        lines = json_lines(self._download(batch_id, deadline))
        return any(line["custom_id"].startswith(f"{label}-") for line in lines)

    def _result(self, line: dict[str, Any]) -> BatchResult:
        key, result = line["custom_id"].partition("-")[2], line["result"]
        if result["type"] == "succeeded":
            return BatchResult(key, Outcome.SUCCEEDED, read_message(result["message"]))
        if result["type"] != "errored":
            return BatchResult(key, Outcome(result["type"]))
        error = result["error"]["error"]
        passes = error["type"] in _PASSING_ERRORS or SCHEMA_RATE_LIMIT in str(error.get("message"))
        outcome = Outcome.ERRORED if passes else Outcome.INVALID
        words = self.client.connection.http.secrets.redact(f"{error['type']}: {error.get('message')}")
        return BatchResult(key, outcome, error=clip(words, 300))


def _status(batch: dict[str, Any]) -> BatchStatus:
    counts = batch["request_counts"]
    total = sum(counts.values())
    return BatchStatus(batch["processing_status"] == "ended", total - counts["processing"], total)
