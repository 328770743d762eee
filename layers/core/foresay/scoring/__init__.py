"""Score forecasts, compare two sets of them, and build the report.

`grading.grade` joins forecasts to their results. `scores.score` and `compare.compare` compute from that, and
`report` presents it. Nothing here uses the store, the network or the clock.
"""
