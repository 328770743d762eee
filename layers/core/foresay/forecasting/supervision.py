"""Calling a forecaster so that nothing it does can pass for a result unless it is one."""

import inspect
import linecache
import logging
import sys
import threading
import traceback
from collections.abc import Iterable
from concurrent.futures import wait
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from types import FrameType

from foresay.domain.errors import FatalError, InputError, ServiceError
from foresay.domain.evidence import Evidence
from foresay.domain.forecast import Reason
from foresay.domain.prediction import Prediction
from foresay.domain.question import Question
from foresay.domain.shape import STATABLE
from foresay.domain.text import clip, well_formed
from foresay.domain.variant import Variant
from foresay.forecasting.context import Context
from foresay.forecasting.deferral import AwaitingBatch
from foresay.forecasting.generation import Generation
from foresay.forecasting.priors import Priors
from foresay.forecasting.registry import Loaded, forecaster_for
from foresay.forecasting.space import checked_probability, space_of
from foresay.research.attempt import Attempt
from foresay.runtime.event_loop import run_async
from foresay.runtime.outside_calls import Owner, owned_by
from foresay.runtime.threads import spawn

_FATAL_REASONS = {Reason.CAP_SPENT, Reason.KEY_REJECTED, Reason.LEDGER_UNREACHABLE, Reason.LONG_WAIT}
# A user's forecaster is told of a slightly earlier deadline, so that it has time to return.
_RETURN_SHARE, _MOST_RETURN_S = 0.05, 0.5
_POLL_S = 0.05
_MAX_RATIONALE_CHARS = 4000

log = logging.getLogger(__name__)


class ForecasterFailed(Exception):
    """A user's forecaster raised, hung or returned something that is no forecast."""


def run_forecaster(context: Context, generation: Generation, attempt: Attempt) -> Prediction | None:
    """Return the variant's forecaster's checked answer, or None with the cause in the trace log.

    In a run, a fatal error such as a spent cap is raised, even if the forecaster caught it.
    """
    prediction = None
    try:
        loaded = _load(attempt.variant)
        if loaded.built_in:
            prediction = checked_prediction(loaded.function(attempt.question, context), attempt.question)
        else:
            prediction = _UserCall(loaded, attempt).run(context, generation)
    except ForecasterFailed as failure:
        attempt.log.degrade(Reason.FORECASTER_FAILED, str(failure))
    except (ServiceError, FatalError) as error:
        _model_failed(attempt, str(error))
    except Exception as error:
        if not attempt.control.always_answer:
            raise
        log.exception("the forecast failed, so the baseline answers")
        attempt.log.degrade(Reason.INTERNAL_ERROR, f"the pipeline failed with {type(error).__name__}")
    if attempt.control.fatal:
        raise attempt.control.fatal
    return prediction if prediction and _a_model_answered(attempt) else None


def _load(variant: Variant) -> Loaded:
    try:
        return forecaster_for(variant.forecaster, variant.source_hash)
    except InputError as error:
        raise ForecasterFailed(str(error)) from None


def _a_model_answered(attempt: Attempt) -> bool:
    """Return False if every model call failed. Some failed calls only degrade the forecast."""
    calls = [step.call for step in attempt.log.steps if step.call]
    errors = [call.error for call in calls if call.error]
    causes = "; ".join(dict.fromkeys(errors))
    if errors and len(errors) == len(calls):
        _model_failed(attempt, f"no model call gave an answer: {causes}")
        return False
    if errors and not attempt.log.reasons:
        attempt.log.degrade(Reason.CALL_FAILED, f"{len(errors)} of {len(calls)} model calls failed: {causes}")
    return True


def _model_failed(attempt: Attempt, why: str) -> None:
    if _FATAL_REASONS.isdisjoint(attempt.log.reasons):
        attempt.log.degrade(Reason.MODEL_FAILED, why)


class _UserCall:
    """One call of a user's forecaster, on a thread of its own so that it can be left behind."""

    def __init__(self, loaded: Loaded, attempt: Attempt) -> None:
        self._function = loaded.function
        self._owner = Owner(loaded.sightings, refuse=attempt.control.dry_run is not None)
        self._attempt = attempt
        self._thread = 0
        self._frame: FrameType | None = None

    def run(self, context: Context, generation: Generation) -> Prediction:
        """Return its checked answer, or raise with the cause and the user's own line."""
        deadline, control = self._attempt.deadline, self._attempt.control
        seconds = deadline.remaining
        future = spawn(self._call, context.within(seconds - min(_MOST_RETURN_S, seconds * _RETURN_SHARE)))
        while not wait([future], min(_POLL_S, deadline.remaining)).done:
            # Calls in flight are paid for, so they get to finish and reach the journal.
            if not control.calls_in_flight:
                self._attempt.check()
            if deadline.remaining <= 0:
                running = sys._current_frames().get(self._thread)
                stack = reversed(list(traceback.walk_stack(running))) if running else ()
                raise ForecasterFailed(f"the forecaster did not finish in {seconds:.3g} s{self._line(stack)}")

        error = future.exception()
        if generation.deferrals and generation.deferrals.calls:
            raise AwaitingBatch
        if error:
            line = self._line(traceback.walk_tb(error.__traceback__))
            if isinstance(error, ServiceError | FatalError):
                raise ServiceError(f"{error}{line}")
            generation.reject(self._attempt)
            if isinstance(error, ForecasterFailed):
                raise error
            message = clip(well_formed(str(error)), 500)
            raise ForecasterFailed(f"the forecaster raised {type(error).__name__}: {message}{line}")
        try:
            return checked_prediction(future.result(), self._attempt.question)
        except Exception as error:  # noqa: BLE001 - reading a user's objects runs the user's code
            unreadable = f"something that cannot be read: {type(error).__name__}: {error}"
            problem = clip(well_formed(str(error) if isinstance(error, ValueError) else unreadable), 1000)
            generation.reject(self._attempt)
            line = self._line([(self._frame, self._frame.f_lineno)] if self._frame else [])
            raise ForecasterFailed(f"the forecaster returned {problem}{line}") from None

    def _call(self, context: Context) -> object:
        def keep_frame(frame: FrameType, event: str, argument: object) -> None:
            # A finished frame still knows its last line, which is the one that returned the answer.
            if event == "call":
                self._frame = frame
                sys.setprofile(None)

        self._thread = threading.get_ident()
        question = deepcopy(self._attempt.question)
        with owned_by(self._owner):
            sys.setprofile(keep_frame)
            answer = self._function(question, context)
            sys.setprofile(None)
            return run_async(answer, context.remaining + 1) if inspect.isawaitable(answer) else answer

    def _line(self, stack: Iterable[tuple[FrameType, int]]) -> str:
        """Describe the innermost line of a stack, given outermost first, that is in the user's own file."""
        frames = [(frame.f_code.co_filename, number) for frame, number in stack]
        code = getattr(self._function, "__code__", None) or (self._frame and self._frame.f_code)
        own = [frame for frame in frames if code and frame[0] == code.co_filename]
        if not own or self._attempt.variant.command:
            return ""
        file, number = own[-1]
        source = clip(linecache.getline(file, number).strip(), 200)
        return f" ({Path(file).name}, line {number}{f': {source}' if source else ''})"


def checked_prediction(answer: object, question: Question) -> Prediction:
    """Return a forecaster's answer in the question's own terms, or raise a `ValueError` about it."""
    prediction = answer if isinstance(answer, Prediction) else Prediction(answer)  # type: ignore[arg-type]
    belief = space_of(Priors(question)).check(prediction.probabilities)
    if prediction.shape is not None and prediction.shape not in STATABLE:
        raise ValueError(f"the shape {prediction.shape!r:.80}, which is not one of {', '.join(STATABLE)}")
    confidence = prediction.confidence
    return replace(
        prediction,
        probabilities=belief,
        rationale=clip(well_formed(str(prediction.rationale or "")), _MAX_RATIONALE_CHARS),
        confidence=None if confidence is None else checked_probability(confidence, "its confidence"),
        evidence=None if prediction.evidence is None else _evidence(prediction.evidence),
        as_is=bool(prediction.as_is),
    )


def _evidence(given: object) -> tuple[Evidence, ...]:
    if isinstance(given, str) or not isinstance(given, Iterable):
        raise ValueError(f"{type(given).__name__} as its evidence, not a list of Evidence")
    # `ctx.read` and `ctx.series` give None for what cannot be had.
    items = tuple(item for item in given if item is not None)
    for item in items:
        if not isinstance(item, Evidence):
            raise ValueError(f"{type(item).__name__} in its evidence, not Evidence from the context")
    return items
