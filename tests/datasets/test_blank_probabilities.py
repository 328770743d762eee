"""A blank probability is no forecast in a log, and knows nothing against a dataset."""

from pathlib import Path

import pytest


def test_a_blank_is_left_out_of_a_log_and_still_counts_against_a_dataset(foresay):
    Path("log.csv").write_text("id,title,probability,result\na,Snow?,0.8,Yes\nb,Hail?,,No\n")
    Path("mine.csv").write_text("question,probability\na,0.8\n")
    Path("asked.csv").write_text("id,title,result\na,Snow?,Yes\nb,Hail?,No\n")
    alone, against = foresay("score", "log.csv").ok, foresay("score", "mine.csv", "--against", "asked.csv").ok

    assert (alone["n_forecasts"], alone["brier"]["arena"]) == (1, pytest.approx(0.04))
    assert against["brier"]["single_binary"] == pytest.approx((0.04 + 0.25) / 2)
