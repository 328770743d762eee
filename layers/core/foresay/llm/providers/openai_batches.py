"""The client for OpenAI's Batch API."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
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
from foresay.llm.providers.openai_compatible import (
    OpenAICompatible,
    api_path,
    read_reply,
)
from foresay.runtime.deadline import Deadline
from foresay.services.http import checking_reply_form

_ENDED = ("completed", "failed", "expired", "cancelled")
_NOT_RUN = {"batch_expired": Outcome.EXPIRED, "batch_cancelled": Outcome.CANCELED}


@dataclass
class OpenAIBatches:
    """Implements `BatchClient`. Requests and results travel as files, and the label as metadata."""

    client: OpenAICompatible

    def submit(
        self, submission: BatchSubmission, requests: Mapping[str, ChatRequest], deadline: Deadline
    ) -> str:
        lines = "".join(_line(key, chat, self.client.body(chat)) for key, chat in requests.items())
        upload = {"file": (f"foresay-{submission.label}.jsonl", lines.encode())}
        with checking_reply_form(self.client.service):
            file = self.client.request("POST", "/files", deadline, data={"purpose": "batch"}, files=upload)
            body = {
                "input_file_id": file.json()["id"],
                "endpoint": f"/v1{api_path(next(iter(requests.values())))}",
                "completion_window": "24h",
                "metadata": {"foresay": submission.label},
            }
            return str(self.client.request("POST", "/batches", deadline, json=body).json()["id"])

    def find(self, submission: BatchSubmission, deadline: Deadline) -> Match | None:
        def page(after: str | None) -> Any:
            query = {"limit": "100"} | ({"after": after} if after else {})
            return self.client.request("GET", "/batches", deadline, params=query).json()

        with checking_reply_form(self.client.service):
            for batch in pages(page):
                if (batch.get("metadata") or {}).get("foresay") == submission.label:
                    return Match(batch["id"])
                if batch["created_at"] < submission.earliest.timestamp():
                    break
        return None

    def poll(self, batch_id: str, deadline: Deadline) -> BatchStatus:
        with checking_reply_form(self.client.service):
            batch = self._batch(batch_id, deadline)
            counts = batch.get("request_counts") or {}
            finished = counts.get("completed", 0) + counts.get("failed", 0)
            errors = (batch.get("errors") or {}).get("data") or [batch["status"]]
            error = self._words(errors[0]) if batch["status"] == "failed" else ""
            too_large = (
                bool(error)
                and isinstance(errors[0], dict)
                and errors[0].get("code") == "token_limit_exceeded"
            )
            return BatchStatus(batch["status"] in _ENDED, finished, counts.get("total", 0), error, too_large)

    def results(self, batch_id: str, deadline: Deadline) -> list[BatchResult]:
        results: list[BatchResult] = []
        with checking_reply_form(self.client.service):
            batch = self._batch(batch_id, deadline)
            for file_id in filter(None, (batch.get("output_file_id"), batch.get("error_file_id"))):
                path = f"/files/{file_id}/content"
                file = self.client.request("GET", path, deadline, max_bytes=MAX_RESULT_BYTES)
                results += map(self._result, json_lines(file.body))
        return results

    def cancel(self, batch_id: str, deadline: Deadline) -> None:
        try:
            self.client.request("POST", f"/batches/{batch_id}/cancel", deadline)
        except ServiceError:
            if not self.poll(batch_id, deadline).ended:
                raise

    def _batch(self, batch_id: str, deadline: Deadline) -> Any:
        return self.client.request("GET", f"/batches/{batch_id}", deadline).json()

    def _result(self, line: dict[str, Any]) -> BatchResult:
        key, response, error = line["custom_id"], line.get("response"), line.get("error") or {}
        if not response:
            outcome = _NOT_RUN.get(str(error.get("code")), Outcome.ERRORED)
            return BatchResult(key, outcome, error=self._words(error))
        status = response["status_code"]
        if status == 200:
            return BatchResult(key, Outcome.SUCCEEDED, read_reply(response["body"]))
        outcome = Outcome.ERRORED if status in (408, 429) or status >= 500 else Outcome.INVALID
        return BatchResult(key, outcome, error=self._words(response.get("body")))

    def _words(self, error: object) -> str:
        return clip(self.client.connection.http.secrets.redact(json.dumps(error)), 300)


def _line(key: str, chat: ChatRequest, body: dict[str, Any]) -> str:
    request = {"custom_id": key, "method": "POST", "url": f"/v1{api_path(chat)}", "body": body}
    return json.dumps(request, ensure_ascii=False) + "\n"
