"""Plan, work and score: the three steps that both runners call."""
