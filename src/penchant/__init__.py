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

if TYPE_CHECKING:
    from penchant import report as report
    from penchant import text as text
    from penchant.blend.auto import Auto as Auto
    from penchant.blend.blend import Blend as Blend
    from penchant.cluster import Cluster as Cluster
    from penchant.data.interactions import Interactions as Interactions
    from penchant.data.prepared import prepare as prepare
    from penchant.data.read import read as read
    from penchant.data.simulator import simulate as simulate
    from penchant.decomposition import decompose as decompose
    from penchant.evaluation import metrics as metrics
    from penchant.evaluation import split as split
    from penchant.evaluation.evaluate import evaluate as evaluate
    from penchant.evaluation.tune import tune as tune
    from penchant.models.baselines.baseline import Baseline as Baseline
    from penchant.models.baselines.means import ItemMean as ItemMean
    from penchant.models.baselines.means import Mean as Mean
    from penchant.models.bayes.bayes import Bayes as Bayes
    from penchant.models.clusters.co_cluster import CoCluster as CoCluster
    from penchant.models.clusters.mixture import Mixture as Mixture
    from penchant.models.factors.als import ALS as ALS
    from penchant.models.factors.nmf import NMF as NMF
    from penchant.models.factors.svd import SVD as SVD
    from penchant.models.factors.svdpp import SVDpp as SVDpp
    from penchant.models.model import Model as Model
    from penchant.models.neighbours.factor_neighbours import FactorNeighbours as FactorNeighbours
    from penchant.models.neighbours.knn import ItemKNN as ItemKNN
    from penchant.models.neighbours.knn import UserKNN as UserKNN
    from penchant.models.neighbours.slope_one import SlopeOne as SlopeOne
    from penchant.models.neural.autorec import AutoRec as AutoRec
    from penchant.models.neural.rbm import RBM as RBM
    from penchant.models.ranking.bpr import BPR as BPR
    from penchant.models.ranking.ease import EASE as EASE
    from penchant.models.ranking.implicit_als import ImplicitALS as ImplicitALS
    from penchant.models.ranking.popular import Popular as Popular
    from penchant.models.ranking.pure_svd import PureSVD as PureSVD
    from penchant.models.ranking.sequence import Sequence as Sequence
    from penchant.models.recommender import Recommender as Recommender
    from penchant.models.recommender import load as load
    from penchant.models.scorer import Scorer as Scorer
    from penchant.models.settings import setting as setting
    from penchant.models.time.time_baseline import TimeBaseline as TimeBaseline
    from penchant.models.time.time_svdpp import TimeSVDpp as TimeSVDpp
else:

    def __getattr__(name: str) -> Any:
        if name not in _LAZY:
            raise AttributeError(f"module 'penchant' has no attribute {name!r}")
        module, _, attribute = _LAZY[name].partition(":")
        found = import_module(f"penchant.{module}")
        globals()[name] = getattr(found, attribute) if attribute else found
        return globals()[name]

    def __dir__() -> list[str]:
        # `help` fetches all that is listed, and these two need extras.
        return sorted({"PenchantError", "model", "register", *_LAZY} - {"Cluster", "report"})
