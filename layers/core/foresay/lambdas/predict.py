"""The Lambda function that serves the public API, and forecasts the questions tried in the console."""

from typing import Any

from mangum import Mangum

from foresay.domain.errors import InputError
from foresay.lambdas.runtime import current_app, logger
from foresay.runtime.deadline import Deadline
from foresay.web.api import create_api, predict_for_operator
from foresay.web.landing import add_landing

_api = create_api(current_app.for_request, exposed=True)
add_landing(_api, current_app.for_request)
_http = Mangum(_api, lifespan="off")


@logger.inject_lambda_context(log_event=False)
def handler(event: dict[str, Any], context: Any) -> dict[str, Any]:
    """Serve one HTTP request, or a direct invocation of the form `{"try": body}` from the console."""
    # Only a caller that IAM lets invoke the function can send an event of this form.
    if "try" not in event:
        return _http(event, context)
    app = current_app.for_request()
    try:
        return predict_for_operator(app, event["try"], Deadline(app.settings.foresay_deadline_s))
    except InputError as error:
        return {"error": {"code": error.code, "message": str(error)}}
