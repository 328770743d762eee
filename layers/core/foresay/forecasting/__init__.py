"""The pipeline that turns a question into a forecast whose probabilities fit together."""
