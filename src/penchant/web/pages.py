"""Pages from a server's own templates, which extend the shared `layout.html`."""

from typing import Any

import jinja2
from starlette.responses import HTMLResponse


class Pages:
    """The templates in a package's `templates` folder. Every value is escaped, and `common` reaches them all.

    The layout takes `site`, `navigation` (pairs of address and label) and the blocks `title`, `head` and `main`.
    Browsers are told to refuse inline scripts and styles, so put those in the package's `static` folder.
    """

    def __init__(self, package: str, **common: Any) -> None:
        loaders = [jinja2.PackageLoader(name) for name in (package, "penchant.web")]
        self.environment = jinja2.Environment(
            loader=jinja2.ChoiceLoader(loaders),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        self.environment.globals |= {"site": "Penchant", "navigation": (), "here": None} | common

    def render(self, template: str, /, *, status: int = 200, **values: Any) -> HTMLResponse:
        """`here` is the address to mark in the navigation."""
        return HTMLResponse(self.environment.get_template(template).render(values), status)
