"""The pages: one to try the model, one for experiments, and the API's reference."""

from typing import Any

from fastapi import FastAPI, Response

from penchant.serve.experiments.analysis import LEAST_CONVERTED, LEAST_USERS, Findings, analyse
from penchant.serve.service import Service
from penchant.web.pages import Pages

_STARS = 5


def add_pages(app: FastAPI, service: Service) -> None:
    pages = Pages("penchant.serve", navigation=[("/", "Try it"), ("/experiments", "Experiments"), ("/docs", "API")])

    def findings() -> dict[str, Findings]:
        plans = service.store.experiments() if service.has_store else {}
        return {name: analyse(service.store.outcomes(name), shares) for name, shares in plans.items()}

    @app.get("/", include_in_schema=False)
    def home() -> Response:
        model = service.main
        low, high = model.data.scale
        steps = [low + (high - low) * star / (_STARS - 1) for star in range(_STARS - 1)]
        # Half stars aside, a five-star scale needs no translating.
        stars = list(range(1, _STARS + 1)) if 0 <= low <= 1 and high == _STARS else [*steps, high]
        is_rated = model.data.kind == "ratings"
        return pages.render("home.html", here="/", stars=stars if is_rated else [], simulated=model.data.simulated)

    @app.get("/experiments", include_in_schema=False)
    def experiments_page() -> Response:
        running = service.experiment.name if service.experiment else None
        least = {"least_users": LEAST_USERS, "least_converted": LEAST_CONVERTED}
        return pages.render("experiments.html", here="/experiments", experiments=findings(), running=running, **least)

    @app.get("/v1/experiments")
    def experiments() -> dict[str, dict[str, Any]]:
        """The results of each experiment in the store, as `penchant experiment analyse` gives them."""
        return {
            name: found.facts() | {"arms": found.arms.to_dicts(), "lifts": found.lifts.to_dicts()}
            for name, found in findings().items()
        }

    @app.get("/docs", include_in_schema=False)
    def reference() -> Response:
        return pages.render("reference.html", here="/docs", api=app.openapi())
