"""Runs any program as a forecaster, behind a loopback gateway that is a thin adapter over the context."""
