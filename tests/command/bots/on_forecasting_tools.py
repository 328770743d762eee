"""Metaculus's template bot, as its owners start it. It knows nothing of Foresay."""

import asyncio

from forecasting_tools import TemplateBot

bot = TemplateBot(
    research_reports_per_question=1, predictions_per_research_report=2, publish_reports_to_metaculus=True
)
asyncio.run(bot.forecast_on_tournament("any-tournament"))
