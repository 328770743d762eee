"""Which pages count as one site."""

import pytest

from foresay.research.domains import site_of


@pytest.mark.parametrize(
    ("host", "site"),
    [
        ("www.rbnz.govt.nz", "rbnz.govt.nz"),
        ("stats.govt.nz", "stats.govt.nz"),
        ("data.admin.gv.at", "admin.gv.at"),
        ("news.BBC.co.uk:8443", "bbc.co.uk"),
        ("edition.cnn.com.", "cnn.com"),
        ("www.gov.uk", "gov.uk"),
        ("a.example", "a.example"),
        ("news.b.example", "b.example"),
        ("192.0.2.7", "192.0.2.7"),
        ("[2001:db8::1]", "2001:db8::1"),
        ("[broken", ""),
        ("", ""),
    ],
)
def test_a_site_is_the_registered_domain(host, site):
    assert site_of(f"https://{host}/page") == site


def test_two_agencies_under_one_public_suffix_are_both_kept(forecast):
    hosts = ["rbnz.govt.nz", "stats.govt.nz", "data.stats.govt.nz"]
    sources = [{"url": f"https://{host}/", "summary": "Rates held."} for host in hosts]
    trace = forecast(
        {"title": "Will rates rise?", "sources": sources}, "multi_outcome_retrieval:search=frozen"
    )

    assert [item.url for item in trace.evidence] == ["https://rbnz.govt.nz/", "https://stats.govt.nz/"]
    assert trace.forecast.audit.dropped == {"same_domain": 1}
