"""Secrets that prove who is asking."""

import base64
import hashlib
import hmac
import secrets


def new_token() -> str:
    """192 random bits, in characters that a shell, a URL and an option parser all leave alone."""
    return secrets.token_hex(24)


def token_digest(token: str) -> str:
    """What to store in place of a token. Tokens are random and long, so a fast hash is enough."""
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


def token_matches(token: str, digest: str) -> bool:
    return hmac.compare_digest(token_digest(token), digest)


def presented_token(authorization: str | None) -> str:
    """The token in an Authorization header: a bearer token, or the password that a browser asked for."""
    scheme, _, credentials = (authorization or "").partition(" ")
    if scheme.lower() == "basic":
        try:
            return base64.b64decode(credentials).decode().partition(":")[2]
        except ValueError:
            return ""
    return credentials.strip() if scheme.lower() == "bearer" else ""
