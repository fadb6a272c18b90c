"""Who may call the backend."""

import hmac
from urllib.parse import urlsplit

from flask import Request
from popcat_backend.config import Config, is_loopback


def refusal(request: Request, config: Config) -> tuple[int, str] | None:
    password = config.password.get_secret_value()
    if not password:
        # A web page can point a name of its own at 127.0.0.1.
        local = is_loopback(urlsplit(f"//{request.host}").hostname or "")
        return None if local else (403, "Without BASIC_AUTH_PASS the backend answers only at 127.0.0.1 or localhost.")
    given = request.authorization
    if given and given.type == "basic" and _same(f"{given.username}:{given.password}", f"{config.user}:{password}"):
        return None
    if request.path == "/webhook" and _same(request.headers.get("Authorization", ""), config.webhook_header):
        return None
    return 401, "Use basic authentication with BASIC_AUTH_USER and BASIC_AUTH_PASS."


def _same(a: str, b: str) -> bool:
    return hmac.compare_digest(a.encode(errors="replace"), b.encode(errors="replace"))
