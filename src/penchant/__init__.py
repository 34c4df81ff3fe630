"""Penchant turns ratings or purchases into recommendations that can be measured, explained and served."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from penchant.errors import PenchantError as PenchantError
from penchant.registry import BUILT_IN
from penchant.registry import model as model
from penchant.registry import register as register

__version__ = "0.1.0"

# Everything else loads on first use, so that `import penchant` is instant.
_LAZY = {
    "Cluster": "cluster:Cluster",
    "Interactions": "data.interactions:Interactions",
    "Model": "models.model:Model",
    "Recommender": "models.recommender:Recommender",
    "Scorer": "models.scorer:Scorer",
    "decompose": "decomposition:decompose",
    "evaluate": "evaluation.evaluate:evaluate",
    "load": "models.recommender:load",
    "metrics": "evaluation.metrics:",
    "prepare": "data.prepared:prepare",
    "read": "data.read:read",
    "report": "report:",
    "setting": "models.settings:setting",
    "simulate": "data.simulator:simulate",
    "split": "evaluation.split:",
    "text": "text:",
    "tune": "evaluation.tune:tune",
} | {place.partition(":")[2]: place for place in BUILT_IN.values()}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _LAZY:
            raise AttributeError(f"module 'penchant' has no attribute {name!r}")
        module, _, attribute = _LAZY[name].partition(":")
        found = import_module(f"penchant.{module}")
        globals()[name] = getattr(found, attribute) if attribute else found
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted({"PenchantError", "model", "register", *_LAZY})
