"""The client for Claude models on Amazon Bedrock, which signs with AWS credentials and needs no key."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING

from foresay.domain.errors import KeyRejected
from foresay.llm.chat import ChatRequest
from foresay.llm.providers.claude import Claude
from foresay.runtime.deadline import Deadline
from foresay.services.http import HttpResponse

if TYPE_CHECKING:
    import anthropic


def bedrock_id(name: str) -> str:
    """Return the global inference profile for one of Anthropic's names. Any other name is Bedrock's own."""
    return f"global.anthropic.{name}" if name.startswith("claude-") else name


class Bedrock(Claude):
    """Sends Messages API requests through Bedrock."""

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

    def _new_sdk(self) -> "anthropic.AnthropicBedrock":
        import anthropic
        import boto3

        with _credential_errors():
            if not (self.connection.key or boto3.Session().get_credentials()):
                raise KeyRejected(
                    "bedrock needs AWS credentials or AWS_BEARER_TOKEN_BEDROCK; run `aws login`"
                )
        return anthropic.AnthropicBedrock(
            api_key=self.connection.key, aws_region=self._region, base_url=self.endpoint, max_retries=0
        )

    def _send(self, chat: ChatRequest, deadline: Deadline) -> HttpResponse:
        with _credential_errors():
            return super()._send(chat, deadline)


@contextmanager
def _credential_errors() -> Iterator[None]:
    """Turn a failure to load or renew AWS credentials into `KeyRejected`."""
    from botocore.exceptions import BotoCoreError, ClientError

    try:
        yield
    except (BotoCoreError, ClientError) as error:
        raise KeyRejected(f"bedrock cannot use the AWS credentials: {error}") from None
