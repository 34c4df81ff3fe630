"""The application: the API, the pages, and which mistakes get which status."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from fastapi import FastAPI, Request, Response

from penchant.serve import api, site
from penchant.serve.messages import Refusal
from penchant.serve.metrics import Timing
from penchant.serve.served import UnknownError
from penchant.serve.service import NoStoreError, Service
from penchant.serve.settings import Settings
from penchant.serve.store import ReusedIdError
from penchant.web.application import new_application, refusal
from penchant.web.guard import Access

_STATUSES: dict[type[Exception], int] = {UnknownError: 404, ReusedIdError: 409, NoStoreError: 409}


def create_app(settings: Settings, folder: Path) -> FastAPI:
    """A warm application. `folder` is private to the server, and holds the copies of the files that it serves."""
    service = Service(settings, folder)

    @asynccontextmanager
    async def lifespan(_app: FastAPI) -> AsyncIterator[None]:
        with service.running():
            yield

    async def refuse(_request: Request, error: Exception) -> Response:
        return refusal(_STATUSES[type(error)], str(error))

    app = new_application(
        "Penchant",
        "penchant.serve",
        Access(token=settings.token),
        lifespan=lifespan,
        exception_handlers=dict.fromkeys(_STATUSES, refuse),
        responses={"4XX": {"model": Refusal, "description": "What was wrong with the request."}},
    )
    app.state.service = service
    app.add_middleware(Timing, metrics=service.metrics)
    for add_routes in (api.add_questions, api.add_events, api.add_operations, site.add_pages):
        add_routes(app, service)
    return app
