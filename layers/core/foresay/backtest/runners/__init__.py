"""What carries a run through its steps: threads on a laptop, or a state machine on AWS."""
