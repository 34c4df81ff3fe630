"""Serving a model that has no file, to try the page."""

import webbrowser

from penchant.models.recommender import Recommender
from penchant.serve import require_server


def serve_demo(recommender: Recommender, port: int = 8000) -> None:
    """Serve on loopback and open the page, until interrupted. Nothing is kept afterwards."""
    require_server()
    from penchant.serve.run import serve
    from penchant.serve.settings import Settings
    from penchant.serve.watching import workspace

    with workspace() as folder:
        recommender.save(folder / "demo.penchant")
        settings = Settings(model=folder / "demo.penchant", store=str(folder / "demo.feedback.db"))
        serve(settings, port=port, ready=webbrowser.open)
