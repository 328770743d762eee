"""Uploading a dataset in Chromium: nothing is stored or replaced unseen."""

import pytest
from playwright.sync_api import expect

from tests.samples import past_events
from tests.web.console.driving import sign_in, store

pytestmark = pytest.mark.browser

MISSPELT = "id,title,close_time,reslut\n1,Will it rain?,2026-05-03,Yes\n2,Will it snow?,2026-05-04,No\n"
GERMAN = "Frage;Ende;Ausgang\nRegnet es in Łódź?;03/04/2026;Yes\nSchneit es?;05/04/2026;No\n"


def send(tab, name, content, replace=False):
    tab.get_by_role("link", name="Runs", exact=True).click()
    tab.get_by_label("File").first.set_input_files({"name": name, "mimeType": "text/csv", "buffer": content})
    tab.get_by_label("Replace").set_checked(replace)
    press(tab, "Upload")


def press(tab, name):
    with tab.expect_navigation():
        tab.get_by_role("button", name=name, exact=True).click()


def test_a_good_dataset_is_replaced_only_by_what_was_shown(serve, tab, make_app):
    app, main = make_app(), tab.get_by_role("main")
    good = store(app, past_events(6), "mine")
    sign_in(tab, serve)
    send(tab, "mine.csv", MISSPELT.encode(), replace=True)
    expect(tab.locator(".callout")).to_contain_text("reslut")
    expect(main).to_contain_text("It has 6 resolved and 0 open, and this file has 0 resolved and 2 open")
    assert app.catalog.listing() == [good]

    tab.get_by_label("reslut").select_option(label="result")
    press(tab, "Store the dataset")
    expect(tab.get_by_role("alert")).to_contain_text("the file now reads differently")
    expect(main).to_contain_text("this file has 2 resolved")
    newer = store(app, past_events(7), "mine")
    press(tab, "Store the dataset")
    expect(main).to_contain_text("It has 7 resolved")
    tab.get_by_label("Replace").uncheck()
    press(tab, "Store the dataset")
    expect(tab.get_by_role("alert")).to_contain_text("Tick Replace")
    assert app.catalog.listing() == [newer]

    tab.get_by_label("Replace").check()
    press(tab, "Store the dataset")
    expect(tab.get_by_role("status")).to_contain_text("mine is stored, with 2 resolved")


def test_a_refused_file_is_mended_on_a_phone(serve, tab, make_app):
    tab.set_viewport_size({"width": 360, "height": 640})
    sign_in(tab, serve)
    send(tab, "wetter.csv", GERMAN.encode("cp1250"), replace=True)
    alert = tab.get_by_role("alert")
    expect(alert).to_be_in_viewport()
    expect(alert).to_contain_text("give “title” under Columns")
    expect(tab.get_by_label("Replace")).to_be_checked()
    for column, field in {"Frage": "title", "Ende": "close_time", "Ausgang": "title"}.items():
        tab.get_by_label(column).select_option(label=field)
    press(tab, "Read it again")
    expect(alert).to_contain_text("both Frage and Ausgang are read as title")
    tab.get_by_label("Ausgang").select_option(label="result")
    press(tab, "Read it again")
    expect(alert).to_contain_text("or give “Order of dates”")
    tab.get_by_label("Order of dates").select_option("true")
    tab.get_by_label("Encoding").fill("cp1250")
    with tab.expect_navigation():
        tab.keyboard.press("Enter")
    expect(tab.locator("tbody tr").first).to_contain_text("Regnet es in Łódź?")
    expect(tab.locator("tbody tr").first).to_contain_text("3 April 2026")
    assert tab.locator("html").evaluate("page => page.scrollWidth") <= 360
    assert make_app().catalog.listing() == []

    press(tab, "Store the dataset")
    assert [case.resolution.closed_at.month for case in make_app().catalog.load("wetter").cases] == [4, 4]
    tab.go_back()
    expect(tab.get_by_label("Ausgang")).to_have_value("resolved_outcome=Ausgang")


def test_a_column_that_was_found_can_be_left_unread(serve, tab):
    sign_in(tab, serve)
    send(tab, "rain.csv", MISSPELT.replace("reslut", "result").encode())
    column = tab.locator("select[name=column]").last
    for choice, counts in (
        ("Do not read it", "0 resolved and 2 open"),
        ("Work it out", "2 resolved and 0 open"),
    ):
        column.select_option(label=choice)
        press(tab, "Read it again")
        expect(tab.get_by_role("main")).to_contain_text(counts)
