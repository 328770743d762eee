"""The Lambda handlers. Each folder in `functions/` only imports its handler from here."""

import gc

# A cold start makes about 180,000 objects and almost no garbage, so this lets it pass without a collection.
gc.set_threshold(250_000)
