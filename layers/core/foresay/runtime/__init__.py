"""What bounds every outside call: the deadline, retries and the spending meter."""
