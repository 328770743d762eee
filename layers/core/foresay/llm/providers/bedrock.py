"""The client for Claude models on Amazon Bedrock, which signs with AWS credentials and needs no key."""

import re
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any

from foresay.domain.errors import KeyRejected
from foresay.llm.chat import MAX_REPLY_BYTES, ChatRequest
from foresay.llm.providers.claude import Claude
from foresay.llm.providers.connection import Connection
from foresay.runtime.deadline import Deadline
from foresay.services.http import HttpResponse, connection_failure, read_bounded

if TYPE_CHECKING:
    import anthropic


_IDS = {"claude-opus-4-6": "claude-opus-4-6-v1", "claude-haiku-4-5": "claude-haiku-4-5-20251001-v1:0"}
# On Bedrock, Claude 4.6 and earlier take only the first version of the API.
_EARLY_MODEL = re.compile(r"claude-(?:3|[a-z]+-4(?:-[0-6])?(?:-\d{8}|-v\d|$))")
_FIRST_VERSION = {"anthropic_version": "bedrock-2023-05-31"}


def bedrock_id(name: str) -> str:
    """Return the global inference profile for one of Anthropic's names. Any other name is Bedrock's own."""
    return f"global.anthropic.{_IDS.get(name, name)}" if name.startswith("claude-") else name


class Bedrock(Claude):
    """Sends Messages API requests through Bedrock. The `anthropic` SDK signs them."""

    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        self._lock = threading.Lock()
        self._client: anthropic.AnthropicBedrock | None = None

    @property
    def endpoint(self) -> str:
        """Return the address of the API in the configured region."""
        return self.connection.url.replace("{region}", self._region)

    @cached_property
    def _region(self) -> str:
        import boto3

        variables = self.connection.variables
        with _credential_errors():
            region = variables("AWS_REGION") or variables("AWS_DEFAULT_REGION") or boto3.Session().region_name
        if not region:
            raise KeyRejected("bedrock needs AWS_REGION, which is not set")
        return region

    def warm_up(self) -> None:
        """Load the SDK now, so that the first call does not spend its deadline on that."""
        self._sdk()

    def body(self, chat: ChatRequest) -> dict[str, Any]:
        """Return what would be sent for a request, with the version of the API that its model takes."""
        return super().body(chat) | (_FIRST_VERSION if _EARLY_MODEL.search(chat.model) else {})

    def _send_message(self, body: dict[str, Any], deadline: Deadline) -> HttpResponse:
        return deadline.run(lambda: self._send_signed(body, deadline), self.service)

    def _send_signed(self, body: dict[str, Any], deadline: Deadline) -> HttpResponse:
        """Send a request and return the raw response. The SDK would not check its size or form."""
        messages = self._sdk().messages.with_streaming_response
        import anthropic
        import httpx2

        # As `extra_body`, fields that the SDK does not know are sent too.
        required = {name: body.pop(name) for name in ("model", "max_tokens", "messages")}
        seconds, started, answered = max(deadline.remaining, 0.001), time.monotonic(), False
        try:
            with (
                _credential_errors(),
                messages.create(**required, extra_body=body, timeout=seconds) as response,
            ):
                answered = True
                content = read_bounded(self.service, response.iter_bytes(), MAX_REPLY_BYTES, seconds)
                return HttpResponse(self.service, response.status_code, {}, content)
        except anthropic.APIStatusError as error:
            content, waited = error.response.content[:MAX_REPLY_BYTES], time.monotonic() - started
            return HttpResponse(
                self.service, error.status_code, dict(error.response.headers), content, waited
            )
        except (anthropic.APIError, httpx2.HTTPError) as error:
            cause, waited = error.__cause__ or error, time.monotonic() - started
            raise connection_failure(self.service, cause, waited, answered=answered) from None

    def _sdk(self) -> "anthropic.AnthropicBedrock":
        with self._lock:
            self._client = self._client or self._new_sdk()
            self._client.messages.with_streaming_response  # noqa: B018 - loaded on first use
            return self._client

    def _new_sdk(self) -> "anthropic.AnthropicBedrock":
        import anthropic
        import boto3

        with _credential_errors():
            if not (self.connection.key or boto3.Session().get_credentials()):
                raise KeyRejected(
                    "bedrock needs AWS credentials or AWS_BEARER_TOKEN_BEDROCK; run `aws login`"
                )
        # The SDK would obey any retry-after, and its retries would bypass the ledger.
        return anthropic.AnthropicBedrock(
            api_key=self.connection.key, aws_region=self._region, base_url=self.endpoint, max_retries=0
        )


@contextmanager
def _credential_errors() -> Iterator[None]:
    """Turn a failure to load or renew AWS credentials into `KeyRejected`."""
    from botocore.exceptions import BotoCoreError, ClientError

    try:
        yield
    except (BotoCoreError, ClientError) as error:
        raise KeyRejected(f"bedrock cannot use the AWS credentials: {error}") from None
