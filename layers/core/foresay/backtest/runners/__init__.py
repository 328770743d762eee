"""Runs a replay from start to finish, on threads on a laptop or in a state machine on AWS."""
