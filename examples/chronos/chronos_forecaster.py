"""Forecasts a number from its history with Amazon's Chronos-2, a pretrained model of time series.

Download the model once, so that a forecast opens no connection and earns no doubt:

    pip install chronos-forecasting
    hf download amazon/chronos-2 --local-dir chronos-2
    foresay replay covid-hub --variant baseline --variant chronos.toml
"""

import threading
from datetime import date
from functools import cache, lru_cache

import numpy as np
from chronos import Chronos2Pipeline

from foresay import Distribution

LEVELS = [0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.975, 0.99]
WEEKS_AHEAD = 8
lock = threading.Lock()


@cache
def pipeline(folder):
    return Chronos2Pipeline.from_pretrained(folder, device_map="cpu", local_files_only=True)


# A question's horizons share one history, and so one pass through the model.
@lru_cache(maxsize=64)
def quantiles_ahead(folder, values):
    offset = 0.03 * np.mean(values) + 1e-9
    on_log_scale = np.log(np.array(values, dtype=np.float32) + offset)
    quantiles, _ = pipeline(folder).predict_quantiles([on_log_scale], WEEKS_AHEAD, LEVELS)
    return np.exp(quantiles[0][0].numpy()) - offset


def forecast(question, ctx):
    history = ctx.series(question.series[0]).values
    weeks = (question.horizon.date() - date.fromisoformat(max(history))).days // 7
    with lock:
        ahead = quantiles_ahead(ctx.variant.options["folder"], tuple(history.values()))
    return Distribution(dict(zip(LEVELS, ahead[weeks - 1].tolist(), strict=True)))
