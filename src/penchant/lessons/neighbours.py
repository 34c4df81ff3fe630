"""Six people and five films, after Brinton and Chiang's *The Power of Networks*."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from penchant.arrays import Doubles
from penchant.data.ids import Ids
from penchant.data.interactions import Interactions
from penchant.data.lines import Lines
from penchant.lessons.steps import Step, grid
from penchant.models.baselines.baseline import Baseline
from penchant.models.neighbours.knn import ItemKNN, UserKNN

USERS, FILMS = tuple("ABCDEF"), ("I", "II", "III", "IV", "V")
_GAP = np.nan
RATINGS = np.array(
    [
        [5, _GAP, 4, _GAP, 4],
        [4, 3, 5, _GAP, 4],
        [_GAP, 2, _GAP, _GAP, 3],
        [2, _GAP, 3, 1, 2],
        [4, _GAP, _GAP, 4, 5],
        [4, 2, 5, 4, _GAP],
    ]
)


def baseline() -> Iterator[Step]:
    """A first guess from averages, and the residuals that it leaves"""
    yield _ratings_step()
    yield Step(
        f"The mean of all the ratings is {_data().mean:g}. Some people are more generous than that, and some less.",
        grid("user", USERS, ["mean"], np.nanmean(RATINGS, axis=1)[:, None]),
    )
    yield Step("Films differ in the same way.", grid("film", FILMS, ["mean"], np.nanmean(RATINGS, axis=0)[:, None]))
    yield Step(
        "The baseline is the user's mean plus the film's, less the overall mean, which would otherwise count twice. "
        'It is kept between 1 and 5, and it fills every gap. The model is Baseline(form="plain").',
        grid("user", USERS, FILMS, _baselines()),
    )
    yield _residuals_step()


def signed_items() -> Iterator[Step]:
    """Correcting the baseline from a similar film, or an opposite one"""
    yield _ratings_step()
    yield _residuals_step()
    model = ItemKNN(centre="plain", shrinkage=0, neighbours=1, negative=True).fit(_data())
    alike = {film: dict(model.similar(film).select("item", "score").rows()) for film in FILMS}
    yield Step(
        "Two films' similarity is the cosine of their residuals, over the people who rated both. Near 1, they please "
        "the same people. Near -1, whoever likes one dislikes the other, which is just as telling.",
        grid("film", FILMS, FILMS, [[alike[film].get(other, _GAP) for other in FILMS] for film in FILMS]),
    )
    rows = []
    for user, film in (("C", "V"), ("B", "IV")):
        parts = model.explain(user, film)
        neighbour = parts["item"][1]
        figures = (alike[film][neighbour], *parts["contribution"].head(2), parts["score"][0])
        rows.append((f"{user} on {film}", neighbour, *figures))
    yield Step(
        "To predict, take the film with the strongest similarity, of either sign, among the others that the user "
        "rated. Add the user's residual on it to the baseline, or subtract it if the similarity is negative. "
        'The model is ItemKNN(centre="plain", shrinkage=0, neighbours=1, negative=True).',
        pl.DataFrame(rows, ["pair", "neighbour", "similarity", "baseline", "correction", "prediction"], orient="row"),
    )


def similar_users() -> Iterator[Step]:
    """Asking like-minded people, by the rule of Resnick and others (1994)"""
    yield _ratings_step()
    means = np.nanmean(RATINGS, axis=1)
    departures = RATINGS - means[:, None]
    yield Step(
        "People use the scale differently, so measure each rating from that person's own mean.",
        grid("user", USERS, [*FILMS, "mean"], np.column_stack([departures, means])),
    )
    rules = {
        "equal": UserKNN(similarity="equal", centre="mean", shrinkage=0, negative=True),
        "pearson": UserKNN(similarity="pearson", centre="mean", shrinkage=0, negative=True),
        "shrunk": UserKNN(similarity="pearson", centre="mean", shrinkage=10, negative=True),
    }
    models = {name: rule.fit(_data()) for name, rule in rules.items()}
    raters = np.flatnonzero(~np.isnan(RATINGS[:, -1]))
    alike = [dict(models[name].similar_users("F").select("user", "score").rows()) for name in ("pearson", "shrunk")]
    shared = (~np.isnan(RATINGS + RATINGS[-1])).sum(axis=1)
    figures = [[departures[at, -1], shared[at], *(weights.get(USERS[at], 0) for weights in alike)] for at in raters]
    yield Step(
        "What would F make of film V? Each person who rated it gets a weight: their correlation with F over the n "
        "films that both rated. So few films prove little, and multiplying by n / (n + 10) shrinks a weight to match.",
        grid("user", (USERS[at] for at in raters), ["departure", "n", "pearson", "shrunk"], figures),
    )
    yield Step(
        "Multiply each departure by its weight, add them up, divide by the sum of the weights' sizes, and add F's own "
        'mean. The model is UserKNN(similarity="pearson", centre="mean", shrinkage=0, negative=True).',
        grid("weights", models, ["prediction"], [model.predict("F", "V")["prediction"] for model in models.values()]),
    )


def _data() -> Interactions:
    users, films = np.argwhere(~np.isnan(RATINGS)).T.astype(np.int32)
    lines = Lines(users, films, RATINGS[users, films])
    return Interactions.from_lines(lines, kind="ratings", users=Ids(pl.Series(USERS)), items=Ids(pl.Series(FILMS)))


def _baselines() -> Doubles:
    guesses = Baseline(form="plain").fit(_data()).predict([(user, film) for user in USERS for film in FILMS])
    return guesses["prediction"].to_numpy().astype(np.float64).reshape(RATINGS.shape)


def _ratings_step() -> Step:
    return Step("Six people have each rated some of five films, from 1 to 5.", grid("user", USERS, FILMS, RATINGS))


def _residuals_step() -> Step:
    return Step(
        "A residual is a rating less its baseline (user mean + film mean - overall mean, kept on the scale). It is the "
        "part of the rating that is personal taste.",
        grid("user", USERS, FILMS, RATINGS - _baselines()),
    )
