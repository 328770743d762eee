"""The limits on every outside call: the deadline, retries and the spending meter."""
