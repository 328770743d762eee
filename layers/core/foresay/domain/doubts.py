"""A doubt is a reason why a forecast's score may not be believed.

It is stored on the forecast and goes wherever the forecast goes. A side that has one is still scored, but its
verdict is `inconclusive`.
"""

from enum import StrEnum


class Doubt(StrEnum):
    """What could not be ruled out about a forecast."""

    CUTOFF_FROM_RESULT = "cutoff_from_result"
    """Its cutoff was counted back from the actual close, which depends on the result."""
    LOOSE_EVIDENCE = "loose_evidence"
    """It read something of the tier `dated` or `hindsight`."""
    CONTAMINATED = "contaminated"
    """Its model or its calibration may have seen the result."""
    OUTSIDE_CALLS = "outside_calls"
    """Its code reached the network by itself, so its evidence and its cost were not observed."""
    LATE = "late"
    """It is live, and was made after its result was known."""
    NO_EVIDENCE = "no_evidence"
    """Its variant asked for research, and kept no source in the whole run."""
