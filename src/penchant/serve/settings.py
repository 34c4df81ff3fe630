"""All that a server is told when it starts. It reaches each worker as JSON."""

from pathlib import Path

from pydantic import BaseModel, ConfigDict

from penchant.serve.experiments.design import Design


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    model: Path
    store: str | None = None
    """A file or a URL. With none, the server takes no feedback."""
    in_stock: Path | None = None
    token: str | None = None
    arms: dict[str, Path] = {}
    """Other models, by the names of their arms in the experiment."""
    experiment: Design | None = None
