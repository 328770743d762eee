"""The history of live forecasts: storing them, finding their results and scoring them."""
