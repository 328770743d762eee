"""Live forecasting: `/predict`, Prophet Arena, Metaculus and the shadow set."""
