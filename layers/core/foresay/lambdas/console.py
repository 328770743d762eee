"""The Lambda function that serves the console behind the gateway."""

from typing import Any

from mangum import Mangum

from foresay.lambdas.runtime import current_app, logger
from foresay.web.site import create_site

_http = Mangum(create_site(current_app.for_request), lifespan="off")


@logger.inject_lambda_context(log_event=False)
def handler(event: dict[str, Any], context: Any) -> dict[str, Any]:
    """Serve one HTTP request from the gateway."""
    return _http(event, context)
