"""Prompt caching, and what it is booked at."""

import threading

import pytest

from foresay.runtime.threads import gather, spawn

LONG, SHORT = "word " * 1000, "word " * 400


@pytest.mark.parametrize(
    ("model", "text", "cache", "shares"),
    [
        ("claude-sonnet-5", LONG, True, [1.25, 0.1, 0.1]),
        ("claude-sonnet-5", LONG, False, [1, 1, 1]),
        ("claude-sonnet-5", SHORT, True, [1, 1, 1]),
        ("gpt-5.2", LONG, False, [1, 0.1, 0.1]),
        ("gpt-5.6-sol", LONG, False, [1.25, 0.1, 0.1]),
    ],
    ids=["marked", "unmarked", "too short", "free writes", "paid writes"],
)
def test_repeating_a_prompt(make_app, keys, world, send, prompt, model, text, cache, shares):
    keys("anthropic", "openai")
    app = make_app()
    replies = [send(app, model, prompt(text, cache=cache)) for _ in shares]

    read, write = app.models.table[model].price
    paid = [(each.cost_micros - each.output_tokens * write) / (each.input_tokens * read) for each in replies]
    assert paid == pytest.approx(shares, abs=0.001)
    assert sum(reply.cost_micros for reply in replies) == world.models.bill


def test_calls_sent_before_the_first_reply_begins_all_pay_to_write(
    make_app, keys, world, send, prompt, monkeypatch
):
    keys("anthropic")
    app, all_arrived = make_app(), threading.Barrier(3, timeout=30)
    monkeypatch.setattr(world.models, "wait_to_begin", all_arrived.wait)
    replies = gather([spawn(send, app, "claude-sonnet-5", prompt(LONG, cache=True)) for _ in range(3)])

    assert all(reply.cache_write_tokens == reply.input_tokens for reply in replies)


def test_the_reservation_covers_a_cache_write(make_app, keys, prompt):
    keys("anthropic")
    call = make_app().models.prepare("claude-sonnet-5", prompt("7" * 10_000, cache=True), 60)

    assert call.worst_micros() >= 10_000 * 2 * 1.25 + call.chat.max_tokens * 10
