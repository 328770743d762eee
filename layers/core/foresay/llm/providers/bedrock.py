"""The client for Claude models on Amazon Bedrock, which signs with AWS credentials and needs no key."""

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
        region = variables("AWS_REGION") or variables("AWS_DEFAULT_REGION") or boto3.Session().region_name
        if not region:
            raise KeyRejected("bedrock needs AWS_REGION, which is not set")
        return region

    def _new_sdk(self) -> "anthropic.AnthropicBedrock":
        import anthropic

        return anthropic.AnthropicBedrock(
            api_key=self.connection.key, aws_region=self._region, base_url=self.endpoint, max_retries=0
        )

    def _send(self, chat: ChatRequest, deadline: Deadline) -> HttpResponse:
        from botocore.exceptions import BotoCoreError, ClientError

        try:
            return super()._send(chat, deadline)
        except (BotoCoreError, ClientError, RuntimeError) as error:
            # The SDK raises RuntimeError when it finds no credentials to sign with.
            raise KeyRejected(f"bedrock needs AWS credentials or AWS_BEARER_TOKEN_BEDROCK: {error}") from None
