"""Forecast hubs in the hubverse layout, such as CDC's for COVID-19 and influenza."""
