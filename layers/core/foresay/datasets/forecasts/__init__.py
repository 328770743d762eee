"""Reading and writing files of forecasts."""
