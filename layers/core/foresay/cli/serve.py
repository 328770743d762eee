"""The `foresay serve` command, which runs the API and the console on this machine."""

import secrets
from pathlib import Path
from typing import Annotated

import typer

from foresay.cli.common import AsJson, open_app, print_err, print_json, warn_if_keyless
from foresay.domain.errors import FieldError


def serve(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 8000,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    as_json: AsJson = False,
) -> None:
    """Serve the API and the console."""
    import socket
    from ipaddress import ip_address

    import uvicorn

    from foresay.web.server import Server
    from foresay.web.site import create_site

    app = open_app()
    warn_if_keyless(app, None)
    variant = app.variant()
    app.service.history(variant.history)
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise FieldError("port", f"cannot listen on {host}:{port}: {error.strerror}") from None
    # asyncio sets this only on sockets that it made. Without it every reply waits 40 ms for an ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    url_host = f"[{host}]" if ":" in host else host
    url = f"http://{url_host}:{listener.getsockname()[1]}"
    is_closed = not (ip_address(listener.getsockname()[0]).is_loopback or app.settings.foresay_predict_open)
    token = kept_token(app.home) if is_closed and not app.settings.foresay_predict_token else None
    predict_url = f"{url}/predict{f'?token={token}' if token else ''}"
    print_err(f"Serving {variant.name} at {predict_url}")
    code = None if app.settings.foresay_console_token else secrets.token_urlsafe(24)
    login = f"{url}/login?code={code}" if code else f"{url}/login"
    hint = "this link works once" if code else "sign in with FORESAY_CONSOLE_TOKEN"
    print_err(f"Console: {login} ({hint})")
    if as_json:
        print_json({"url": url, "variant": variant.name, "login_url": login, "predict_url": predict_url})
    config = uvicorn.Config(
        create_site(lambda: app, login_code=code, predict_token=token),
        log_level="warning",
        lifespan="off",
        # A URL may hold a token.
        access_log=False,
        # Otherwise X-Forwarded-For would let a guesser on this machine choose a fresh address for each guess.
        proxy_headers=False,
    )
    Server(config, app, print_err).run([listener])


def kept_token(home: Path) -> str:
    """Return this store's token for `/predict`. It is made once, so that a registered URL keeps working."""
    file = home / "predict-token"
    home.mkdir(parents=True, exist_ok=True)
    file.touch(0o600)
    if not file.read_text().strip():
        file.write_text(secrets.token_urlsafe(24))
    return file.read_text().strip()
