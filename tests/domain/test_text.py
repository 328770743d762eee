"""Tests the redaction of secrets."""

from foresay.domain.text import Secrets


def test_a_key_that_holds_another_is_redacted_whole():
    keys = ["sk-12345678" + "abcdefghij"[:length] for length in range(11)]
    assert Secrets(*keys).redact(f"sent {keys[-1]}.") == "sent [secret]."
