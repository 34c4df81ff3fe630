"""A FastAPI application that is guarded, loads nothing from elsewhere, and answers mistakes in one plain sentence."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from starlette.requests import ClientDisconnect

from penchant import __version__
from penchant.errors import PenchantError
from penchant.reporting import notice
from penchant.web.guard import Access, Guard

_MOST_MESSAGE_CHARACTERS = 1000


def new_application(title: str, package: str, access: Access, **options: Any) -> FastAPI:
    """It serves the shared `static` folder and the package's own under `/static`. `options` go to FastAPI."""
    # FastAPI's own documentation pages load scripts from another site.
    app = FastAPI(title=title, version=__version__, docs_url=None, redoc_url=None, redirect_slashes=False, **options)
    app.add_middleware(Guard, access=access)
    app.mount("/static", StaticFiles(packages=[(package, "static"), ("penchant.web", "static")]))

    @app.exception_handler(PenchantError)
    async def mistake(_request: Request, error: PenchantError) -> JSONResponse:
        return refusal(422, str(error))

    @app.exception_handler(RequestValidationError)
    async def malformed(_request: Request, error: RequestValidationError) -> JSONResponse:
        return refusal(422, _in_words(error.errors()))

    @app.exception_handler(ClientDisconnect)
    async def abandoned(_request: Request, _error: ClientDisconnect) -> JSONResponse:
        return refusal(400, "The upload was cut short.")

    @app.exception_handler(sa.exc.TimeoutError)
    @app.exception_handler(sa.exc.OperationalError)
    async def unreachable(_request: Request, error: sa.exc.SQLAlchemyError) -> JSONResponse:
        notice(f"The database failed: {getattr(error, 'orig', error)}")
        return refusal(503, "The database did not answer. Try again.")

    return app


def refusal(status: int, message: str) -> JSONResponse:
    # A message may quote what was sent, which need not be valid Unicode.
    return JSONResponse({"detail": message[:_MOST_MESSAGE_CHARACTERS].encode(errors="replace").decode()}, status)


def _in_words(errors: Sequence[Any]) -> str:
    is_whole_body = tuple(errors[0]["loc"]) == ("body",) and errors[0]["type"] != "value_error"
    if errors[0]["type"] == "json_invalid" or is_whole_body:
        return "The body must be a JSON object, with the header Content-Type: application/json."
    sentences = []
    for error in errors[:3]:
        place = [str(part) for part in error["loc"] if part not in ("body", "query", "path")]
        message = error["msg"].removeprefix("Value error, ").rstrip(".")
        sentences.append(f"{'.'.join(place)}: {message}." if place else f"{message}.")
    return " ".join(sentences)
