"""The shadow set: questions about upcoming games and prices that we generate, forecast and resolve."""
