"""The checks that every request passes before any route sees it, and the headers that every answer carries."""

import ipaddress
from dataclasses import dataclass
from functools import lru_cache
from urllib.parse import urlsplit

from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from penchant.web.tokens import presented_token, token_digest, token_matches

MOST_QUERY_BYTES = 1 << 14

_ALWAYS = [
    (b"x-content-type-options", b"nosniff"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"cache-control", b"no-store"),
]
_FOR_PAGES = [
    *_ALWAYS,
    (b"content-security-policy", b"default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"),
    (b"referrer-policy", b"same-origin"),
]
_JSON = (b"content-type", b"application/json")


@dataclass(frozen=True, kw_only=True)
class Access:
    """Who may ask, and how much they may send."""

    token: str | None = None
    """If set, every path but the open ones needs it."""
    open_paths: tuple[str, ...] = ("/health",)
    local_only: bool = True
    """Without a token, answer only to loopback names: another site could point a name of its own at this address."""
    most_body_bytes: int = 1 << 20
    uploads: tuple[tuple[str, int], ...] = ()
    """Paths that take larger bodies, with the most bytes for each."""
    linkable: bool = False
    """Whether other sites may link to any address, as opposed to `/` alone. Only where no GET changes anything."""


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class Guard:
    """ASGI middleware."""

    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app = app
        self._access = access
        self._digest = token_digest(access.token) if access.token else None
        self._uploads = dict(access.uploads)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                own = message.get("headers", [])
                message["headers"] = [*own, *(_ALWAYS if _JSON in own else _FOR_PAGES)]
            await send(message)

        limit = self._uploads.get(scope["path"], self._access.most_body_bytes)
        if refusal := self._refusal(scope, limit):
            answer = JSONResponse({"detail": refusal.detail}, refusal.status_code, refusal.headers)
            await answer(scope, receive, send_with_headers)
        else:
            await self._app(scope, _limited(receive, limit), send_with_headers)

    def _refusal(self, scope: Scope, limit: int) -> HTTPException | None:
        headers: dict[bytes, bytes] = dict(scope["headers"])
        if self._digest is None and self._access.local_only and not _names_loopback(headers.get(b"host", b"localhost")):
            return HTTPException(403, "This server answers only to localhost. For other names, see --host or --token.")
        if self._is_from_another_site(scope, headers):
            return HTTPException(403, "Requests from other sites are refused. Call this server from your own back end.")
        if self._digest and scope["path"] not in self._access.open_paths:
            token = presented_token(headers.get(b"authorization", b"").decode("latin-1"))
            if not token_matches(token, self._digest):
                challenge = {"WWW-Authenticate": 'Basic realm="Penchant: any name, and the token as the password"'}
                return HTTPException(401, "Send the token, in the header Authorization: Bearer TOKEN.", challenge)
        if len(scope["query_string"]) > MOST_QUERY_BYTES:
            return HTTPException(414, f"A query may have at most {MOST_QUERY_BYTES:,} bytes.")
        return _too_large(limit) if int(headers.get(b"content-length", 0)) > limit else None

    def _is_from_another_site(self, scope: Scope, headers: dict[bytes, bytes]) -> bool:
        site, origin = headers.get(b"sec-fetch-site"), headers.get(b"origin")
        if site is None:
            return origin is not None and origin.partition(b"://")[2] != headers.get(b"host")
        is_link = scope["method"] == "GET" and headers.get(b"sec-fetch-dest") == b"document"
        return site not in (b"same-origin", b"none") and not (
            is_link and (self._access.linkable or scope["path"] == "/")
        )


@lru_cache(maxsize=16)
def _names_loopback(host: bytes) -> bool:
    try:
        return is_loopback(urlsplit("//" + host.decode()).hostname or "")
    except ValueError:
        return False


def _limited(receive: Receive, limit: int) -> Receive:
    """For bodies that come in chunks, and so do not state their length."""
    received = 0

    async def counting() -> Message:
        nonlocal received
        message = await receive()
        received += len(message.get("body", b""))
        if received > limit:
            raise _too_large(limit)
        return message

    return counting


def _too_large(limit: int) -> HTTPException:
    return HTTPException(413, f"A request's body may have at most {limit:,} bytes.")
