import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from fastapi.testclient import TestClient

from foresay.domain.errors import StoreError
from foresay.storage.traces import TraceFilter
from foresay.web.console.auth.access import COOKIE, SESSION_S
from foresay.web.console.auth.throttle import MAX_WRONG, WINDOW_S
from foresay.web.site import create_site
from tests.web.console.driving import BEARER, HTML, JSON, TOKEN, page, submit, words

PUBLIC = {"/", "/healthz", "/predict", "/chat/completions", "/v1/chat/completions", "/login", "/console.css"}
WRONG = {"authorization": "Bearer wrong"}


def routes(site):
    for path, operations in site.openapi()["paths"].items():
        for method in operations:
            yield method.upper(), re.sub(r"{\w+}", "abc", path)


def test_every_route_is_private_unless_listed(console):
    console.site.get("/added-later")(lambda: "secret")
    program, person = console.client(), console.client(HTML)
    walked = [*routes(console.site), ("GET", "/unknown"), ("DELETE", "/runs"), ("GET", "/login/../runs")]
    assert {"/added-later", "/openapi.json", "/runs/abc/stop", *PUBLIC} <= {path for _, path in walked}
    for method, path in walked:
        called, visited = program.request(method, path), person.request(method, path)
        if path in PUBLIC:
            assert called.status_code != 401 or (method, path) == ("POST", "/login")
            assert "location" not in visited.headers
        else:
            assert (called.status_code, called.json()["error"]["code"]) == (401, "unauthorized"), path
            assert (visited.status_code, visited.headers["location"][:6]) == (303, "/login"), path


def test_signing_in_returns_to_the_page_that_was_wanted(console):
    person = console.client(HTML)
    form = page(person.get("/predictions?status=ok", follow_redirects=True))
    assert submit(person, form, "/login", token=TOKEN).url.raw_path == b"/predictions?status=ok"


@pytest.mark.parametrize("target", ["//x.example", "/\\x.example", "https://x.example", "/\t/x.example", "x"])
def test_login_never_leads_off_the_site(console, target):
    person = console.client(HTML)
    assert person.post("/login", data={"token": TOKEN, "next": target}).headers["location"] == "/dashboard"
    assert person.get("/login", params={"next": target}).headers["location"] == "/dashboard"


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_the_cookie_has_its_security_flags_and_does_not_hold_the_token(console, scheme):
    person = console.client(HTML, base_url=f"{scheme}://testserver")
    cookie = person.post("/login", data={"token": TOKEN}).headers["set-cookie"]
    assert "HttpOnly" in cookie and "SameSite=lax" in cookie and TOKEN not in cookie
    assert ("Secure" in cookie) == (scheme == "https")


def test_a_cookie_expires(console, clock):
    console.reload(clock)
    person = console.client(HTML)
    person.post("/login", data={"token": TOKEN})
    clock.sleep(SESSION_S - 1)
    assert person.get("/runs").status_code == 200
    clock.sleep(1)
    assert person.get("/runs").status_code == 303


def test_a_cookie_stops_working_when_it_is_altered_or_the_token_changes(console, browser, configure):
    altered = {"cookie": f"{COOKIE}=A{browser.cookies[COOKIE][1:]}"}
    assert console.client().get("/runs", headers=altered).status_code == 401
    configure(FORESAY_CONSOLE_TOKEN="another-token")
    console.reload()
    assert browser.get("/runs").status_code == 303


def test_signing_out_ends_that_session_in_every_process_and_no_other(console, browser):
    copy, other = {"cookie": f"{COOKIE}={browser.cookies[COOKIE]}"}, console.client(HTML)
    other.post("/login", data={"token": TOKEN})
    second_process = TestClient(create_site(lambda: console.app), headers=copy)
    assert second_process.get("/runs").status_code == 200
    assert submit(browser, page(browser.get("/runs")), "/logout").url.path == "/login"
    assert browser.get("/runs").status_code == 303
    console.reload()
    assert (second_process.get("/runs").status_code, other.get("/runs").status_code) == (401, 200)


def test_every_post_made_with_a_cookie_needs_its_own_csrf_token(console, browser):
    other = console.client(HTML)
    other.post("/login", data={"token": TOKEN})
    theirs = page(other.get("/runs")).forms[0].fields["csrf"]
    posts = [path for method, path in routes(console.site) if method == "POST" and path not in PUBLIC]
    assert "/try" in posts
    for path in posts:
        for body in (
            {"data": {"title": "A"}},
            {"data": {"title": "A", "csrf": theirs}},
            {"json": {"title": "A"}},
        ):
            assert browser.post(path, **body).status_code == 403, path
    assert not console.app.traces.page(TraceFilter()).traces
    assert other.post("/try", json={"title": "A"}, headers={"x-csrf-token": theirs}).status_code == 303


def guess(number):
    return {"authorization": f"Bearer wrong-{number}"}


def test_a_script_with_a_stale_token_is_throttled_without_locking_its_owner_out(console, clock):
    console.reload(clock)
    statuses = [console.client(WRONG).get("/runs").status_code for _ in range(MAX_WRONG + 2)]

    assert statuses == [401] * MAX_WRONG + [429] * 2
    assert console.client(BEARER).get("/runs").status_code == 200


def test_a_guesser_is_throttled_and_learns_nothing_more(console, browser, clock, make_app):
    console.reload(clock)
    guesser = console.client()
    for turn in range(MAX_WRONG):
        spoofed = {"x-forwarded-for": f"198.51.100.{turn}"}
        by_form = turn % 2 and guesser.post("/login", data={"token": f"wrong-{turn}"}, headers=spoofed)
        assert (by_form or guesser.get("/runs", headers=guess(turn) | spoofed)).status_code == 401

    right, wrong = guesser.get("/runs", headers=BEARER), guesser.get("/runs", headers=WRONG)
    assert (right.status_code, right.headers["retry-after"]) == (429, str(WINDOW_S))
    assert (right.content, right.headers) == (wrong.content, wrong.headers)
    assert "try again in 15 min" in words(guesser.post("/login", data={"token": TOKEN}, headers=HTML), 429)
    another_process = TestClient(create_site(lambda: make_app(clock)), client=("192.0.2.1", 2))
    assert another_process.get("/runs", headers=BEARER).status_code == 429

    assert console.client(BEARER, address="192.0.2.2").get("/runs").status_code == 200
    assert browser.get("/runs").status_code == 200, "a cookie from the throttled address still works"
    clock.sleep(WINDOW_S)
    assert guesser.get("/runs", headers=BEARER).status_code == 200


def test_a_burst_gets_no_extra_guesses_and_right_ones_use_none(console, clock):
    console.reload(clock)

    def burst(offer):
        with ThreadPoolExecutor(8) as pool:
            return list(pool.map(lambda n: console.client(offer(n)).get("/none").status_code, range(24)))

    assert set(burst(lambda _: BEARER)) == {404}
    assert sorted(burst(guess)) == [401] * MAX_WRONG + [429] * (24 - MAX_WRONG)


def test_one_ipv6_network_shares_its_guesses(console, clock):
    console.reload(clock)
    for turn in range(MAX_WRONG):
        console.client(guess(turn), address=f"2001:db8::{turn}").get("/runs")
    assert console.client(BEARER, address="2001:db8::ffff").get("/runs").status_code == 429
    assert console.client(BEARER, address="2001:db8:1::1").get("/runs").status_code == 200


def test_another_site_cannot_use_up_the_operators_guesses(console):
    person = console.client(HTML)
    for _ in range(MAX_WRONG):
        refused = person.post("/login", data={"token": "wrong"}, headers={"sec-fetch-site": "cross-site"})
        assert refused.status_code == 403
    assert person.post("/login", data={"token": TOKEN}).status_code == 303


def test_no_token_is_checked_while_the_store_cannot_count_guesses(console, monkeypatch):
    def fail(*changes):
        raise StoreError("down")

    monkeypatch.setattr(console.app.store.table, "write", fail)
    assert [console.client(offer).get("/runs").status_code for offer in (BEARER, WRONG)] == [503, 503]


def test_with_no_token_the_console_is_shut(make_app):
    app = make_app()
    person = TestClient(create_site(lambda: app), headers=HTML)
    assert "The console is shut" in words(person.get("/dashboard"))
    assert person.post("/login", data={"token": ""}).status_code == 401
    assert person.get("/login?code=None").status_code == 401
    assert person.get("/runs", headers=JSON | {"authorization": "Bearer None"}).status_code == 401


def test_the_login_link_works_once(make_app):
    app = make_app()
    site = create_site(lambda: app, login_code="the-code")
    first, second = TestClient(site, headers=HTML), TestClient(site, headers=HTML)
    assert first.get("/login?code=another").status_code == 401
    assert first.get("/login?code=the-code").url.path == "/dashboard"
    assert "That link has been used" in words(second.get("/login?code=the-code"), 401)
    assert second.get("/runs").url.path == "/login"


def test_a_token_turns_the_login_link_off(console):
    person = TestClient(create_site(lambda: console.app, login_code="the-code"), headers=HTML)
    assert person.get("/login?code=the-code").status_code == 401
