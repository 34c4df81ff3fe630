"""Model names and the classes behind them. Nothing is imported until it is asked for."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from penchant.errors import SettingError, did_you_mean

if TYPE_CHECKING:
    from penchant.models.model import Model


DEFAULT_MODEL = "auto"
ENTRY_POINT_GROUP = "penchant.models"

BUILT_IN = {
    "mean": "models.baselines.means:Mean",
    "item-mean": "models.baselines.means:ItemMean",
    "baseline": "models.baselines.baseline:Baseline",
    "time-baseline": "models.time.time_baseline:TimeBaseline",
    "user-knn": "models.neighbours.knn:UserKNN",
    "item-knn": "models.neighbours.knn:ItemKNN",
    "slope-one": "models.neighbours.slope_one:SlopeOne",
    "factor-neighbours": "models.neighbours.factor_neighbours:FactorNeighbours",
    "pure-svd": "models.ranking.pure_svd:PureSVD",
    "svd": "models.factors.svd:SVD",
    "als": "models.factors.als:ALS",
    "nmf": "models.factors.nmf:NMF",
    "svd++": "models.factors.svdpp:SVDpp",
    "time-svd++": "models.time.time_svdpp:TimeSVDpp",
    "rbm": "models.neural.rbm:RBM",
    "autorec": "models.neural.autorec:AutoRec",
    "co-cluster": "models.clusters.co_cluster:CoCluster",
    "mixture": "models.clusters.mixture:Mixture",
    "bayes": "models.bayes.bayes:Bayes",
    "popular": "models.ranking.popular:Popular",
    "implicit-als": "models.ranking.implicit_als:ImplicitALS",
    "bpr": "models.ranking.bpr:BPR",
    "ease": "models.ranking.ease:EASE",
    "sequence": "models.ranking.sequence:Sequence",
    "blend": "blend.blend:Blend",
    "auto": "blend.auto:Auto",
}

_registered: dict[str, type[Model]] = {}


def register[M: type[Model]](model_class: M) -> M:
    """Make your own model known by its `name`, to `penchant.model` and `penchant.load`. Works as a decorator."""
    if model_class.name in BUILT_IN:
        raise SettingError(f"{model_class.name!r} is the name of a built-in model. Give yours another name.")
    _registered[model_class.name] = model_class
    return model_class


def model_names() -> list[str]:
    return list(dict.fromkeys([*BUILT_IN, *_registered, *_entry_points().names]))


def model_class(name: str) -> type[Model]:
    found: type[Model]
    if name in BUILT_IN:
        module, _, attribute = BUILT_IN[name].partition(":")
        found = getattr(import_module(f"penchant.{module}"), attribute)
    elif name in _registered:
        found = _registered[name]
    elif name in (installed := _entry_points()).names:
        found = installed[name].load()
    else:
        raise SettingError(f"No model named {name!r} is built in or registered. {did_you_mean(name, model_names())}")
    return found


def model(name: "str | Model", /, **settings: Any) -> "Model":
    """Any model by its command-line name. Settings may be given as text, as they are typed."""
    if isinstance(name, str):
        return model_class(name)(**settings)
    return name.with_settings(**settings) if settings else name


def _entry_points() -> Any:
    from importlib.metadata import entry_points

    return entry_points(group=ENTRY_POINT_GROUP)
