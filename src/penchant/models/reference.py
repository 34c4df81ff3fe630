"""Tables of the models and their settings, from their declarations."""

import polars as pl

from penchant import registry
from penchant.models.model import Model, setting_text
from penchant.models.settings import settings_of


def models_table() -> pl.DataFrame:
    classes = [registry.model_class(name) for name in registry.model_names()]
    return pl.DataFrame(
        {
            "model": [each.name for each in classes],
            "rates": [each.rates for each in classes],
            "ranks": [each.ranks for each in classes],
            "summary": [each.summary() for each in classes],
            "settings": [", ".join(settings_of(each)) for each in classes],
        }
    )


def settings_table(model_class: type[Model]) -> pl.DataFrame:
    rows = [
        (each.name, setting_text(each.default), each.accepts, each.help) for each in settings_of(model_class).values()
    ]
    return pl.DataFrame(rows, dict.fromkeys(["setting", "default", "accepts", "help"], pl.String), orient="row")
