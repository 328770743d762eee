import httpx
import lxml.html

from tests.web.console.driving import HTML, TOKEN


def test_the_console_function_refuses_a_copy_of_the_cookie_after_signing_out(stack, world):
    stack.put_secrets("console", FORESAY_CONSOLE_TOKEN=TOKEN)

    def call(method, path, cookie="", **form):
        headers = HTML | {"cookie": cookie}
        return httpx.request(method, f"{world.url}/gateway{path}", headers=headers, data=form, timeout=30)

    cookie = call("POST", "/login", token=TOKEN).headers["set-cookie"].partition(";")[0]
    csrf = lxml.html.fromstring(call("GET", "/dashboard", cookie).text).forms[0].fields["csrf"]
    assert call("POST", "/logout", cookie, csrf=csrf).status_code == 303
    assert call("GET", "/dashboard", cookie).headers["location"].startswith("/login")
