"""Live forecasting: answering `/predict`, entering Prophet Arena and running the shadow set."""
