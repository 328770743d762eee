"""The limits on every outside call: the deadline, retries, breakers, the meter and the journal."""
