"""The HTTP API. Routes that are not `async` may be slow, and run on threads."""

import time
from collections.abc import Callable, Coroutine
from typing import Annotated, Any
from urllib.parse import parse_qsl

from fastapi import FastAPI, Header, Path, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from prometheus_client import CONTENT_TYPE_LATEST
from pydantic import ValidationError
from pydantic_core import to_json
from starlette.convertors import PathConvertor, register_url_convertor

from penchant.errors import DataError
from penchant.serve import messages as say
from penchant.serve.experiments.design import CONTROL
from penchant.serve.served import Answer
from penchant.serve.service import Service

_CLOCK_SLACK_SECONDS = 86_400
_QUICK_HISTORY = 100
_REPEATABLE = ("allow", "deny", "where")

RetryKey = Annotated[say.Text | None, Header(alias="Idempotency-Key", description="In place of `id`.")]


class _AnyText(PathConvertor):
    """Starlette's own stops at a line break, which would leave a user who cannot be erased."""

    regex = "(?s:.*)"


register_url_convertor("any_text", _AnyText())


class _ListRoute(APIRoute):
    """Validates the query in one step. FastAPI's way, a parameter at a time, takes longer than making the list."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        async def handle(request: Request) -> Response:
            values: dict[str, Any] = {}
            for name, value in parse_qsl(request.scope["query_string"].decode("latin-1"), keep_blank_values=True):
                if name in _REPEATABLE:
                    values.setdefault(name, []).append(value)
                else:
                    values[name] = value
            try:
                query = say.ListQuery.model_validate(values)
            except ValidationError as error:
                raise RequestValidationError(error.errors()) from None
            return await self.endpoint(query)  # type: ignore[no-any-return]

        return handle


def _json(answer: Answer) -> Response:
    return Response(to_json(answer, inf_nan_mode="null"), media_type="application/json")


def add_questions(app: FastAPI, service: Service) -> None:
    async def listed(person: say.Person, options: say.ListOptions) -> Response:
        # Handing a quick list to a thread would take longer than making it.
        if options.is_costly or (
            service.would_write(person) if isinstance(person, str) else len(person) > _QUICK_HISTORY
        ):
            answer = await run_in_threadpool(service.list_for, person, options)
        else:
            answer = service.list_for(person, options)
        if answer["fallback"]:
            service.metrics.fallbacks.inc()
        return _json(answer)

    async def recommend(query: Annotated[say.ListQuery, Query()]) -> Response:
        """A user's list, with all their feedback taken into account. An unknown user gets the most liked items."""
        return await listed(query.user, query)

    app.router.add_api_route("/v1/recommend", recommend, response_model=say.ItemList, route_class_override=_ListRoute)

    @app.post("/v1/recommend", response_model=say.ItemList)
    async def recommend_for_anyone(body: say.ListBody) -> Response:
        """A list for a user, or for someone known only by a history, which is not stored."""
        return await listed(body.person, body)

    @app.get("/v1/predict", response_model=say.Predictions)
    def predict(query: Annotated[say.PredictQuery, Query()]) -> Response:
        """A user's predicted rating, or a ranker's score, for each item in order."""
        model, viewer = service.find(query.user)
        return _json(model.predict(viewer, query.item))

    @app.post("/v1/predict", response_model=say.Predictions)
    def predict_for_anyone(body: say.PredictBody) -> Response:
        """The same for a user or a history."""
        model, viewer = service.find(body.person)
        return _json(model.predict(viewer, body.items))

    @app.get("/v1/explain", response_model=say.Explanation)
    def explain(query: Annotated[say.ExplainQuery, Query()]) -> Response:
        """An item's score in a user's list, taken apart by their own items."""
        model, viewer = service.find(query.user)
        return _json(model.explain(viewer, query.item, query.n))

    @app.post("/v1/explain", response_model=say.Explanation)
    def explain_for_anyone(body: say.ExplainBody) -> Response:
        """The same for a user or a history."""
        model, viewer = service.find(body.person)
        return _json(model.explain(viewer, body.item, body.n))

    @app.get("/v1/similar", response_model=say.ItemList)
    def similar(query: Annotated[say.SimilarQuery, Query()]) -> Response:
        """The items most like this one."""
        return _json(service.main.similar(query.item, query, service.stock))

    @app.get("/v1/search", response_model=say.Matches)
    def search(query: Annotated[say.SearchQuery, Query()]) -> Response:
        """Items whose titles hold these words."""
        return _json(service.main.search(query.q, query.n))


def add_events(app: FastAPI, service: Service) -> None:
    def receipt(kind: str, stored: bool) -> say.Receipt:
        service.metrics.events.labels(kind).inc(stored)
        return say.Receipt(stored=stored)

    @app.post("/v1/feedback")
    def feedback(event: say.Feedback, key: RetryKey = None) -> say.Receipt:
        """Store a rating or a purchase. It is on disk before the answer, and changes the user's next list."""
        model = service.main
        value, is_rating = model.value_of(event), model.data.kind == "ratings"
        if is_rating and event.rating is None:
            raise DataError("This model needs a rating, from {:g} to {:g}.".format(*model.data.scale))
        if event.time is not None and event.time > time.time() + _CLOCK_SLACK_SECONDS:
            raise DataError("The time is in the future. Give it in seconds since 1970, or leave it out.")
        amount = {"rating" if is_rating else "count": value}
        stored = service.store.add_feedback(event.user, event.item, when=event.time, key=event.id or key, **amount)
        return receipt("feedback", stored)

    @app.post("/v1/conversions")
    def convert(event: say.Conversion, key: RetryKey = None) -> say.Receipt:
        """Store that a user did what an experiment counts, such as placing an order. Send it for every arm alike."""
        if service.experiment is None:
            return receipt("conversion", False)
        stored = service.store.add_conversion(service.experiment.name, event.user, event.value, key=event.id or key)
        return receipt("conversion", stored)

    @app.delete("/v1/users/{user:any_text}")
    def erase(user: Annotated[say.Text, Path()]) -> dict[str, bool]:
        """Delete what the store holds of a user, and stop using what any model holds."""
        service.store.erase(user)
        service.metrics.events.labels("erasure").inc()
        return {"erased": True}


def add_operations(app: FastAPI, service: Service) -> None:
    @app.get("/health")
    async def health() -> dict[str, str]:
        """Answers once the models are warm, for as long as the store does. It needs no token."""
        service.standing("")
        return {"status": "ok"}

    @app.get("/v1/model")
    async def about() -> say.About:
        """The model that is being served."""
        model = service.main
        data = model.data
        return say.About(
            model=model.recommender.model.label,
            kind=data.kind,
            scale=list(data.scale) if data.kind == "ratings" else None,
            users=int((data.user_counts > 0).sum()),
            items=int((data.item_counts > 0).sum()),
            simulated=data.simulated,
            loaded=model.loaded,
            refused=service.models[CONTROL].refused,
        )

    @app.get("/metrics", response_class=Response)
    def metrics() -> Response:
        """For Prometheus."""
        return Response(service.metrics.text(), media_type=CONTENT_TYPE_LATEST)
