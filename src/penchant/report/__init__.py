"""One HTML page about some data and a model. Each of its plots is also a function that returns a Matplotlib figure."""

from penchant.errors import require_extra

require_extra("report", "A report", "matplotlib", "jinja2")

from penchant.report.accuracy import calibration, error_by_activity, ladder  # noqa: E402
from penchant.report.charts import Chart, NothingToPlotError  # noqa: E402
from penchant.report.factors import factor_ends, item_map  # noqa: E402
from penchant.report.page import html, write  # noqa: E402
from penchant.report.shape import histogram, long_tail, sparsity  # noqa: E402
from penchant.report.timelines import activity_by_date, rating_by_date, rating_by_item_age  # noqa: E402
from penchant.report.training import blend_weights, learning_curve  # noqa: E402
from penchant.report.trials import Trial, trial  # noqa: E402

__all__ = [
    "Chart",
    "NothingToPlotError",
    "Trial",
    "activity_by_date",
    "blend_weights",
    "calibration",
    "error_by_activity",
    "factor_ends",
    "histogram",
    "html",
    "item_map",
    "ladder",
    "learning_curve",
    "long_tail",
    "rating_by_date",
    "rating_by_item_age",
    "sparsity",
    "trial",
    "write",
]
