"""The Lambda handlers. Each folder in `functions/` only imports its handler from here."""

import gc

# Imports create many long-lived objects. Collecting garbage less often shortens a cold start.
gc.set_threshold(50_000)
