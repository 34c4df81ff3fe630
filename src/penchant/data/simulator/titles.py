"""Invented film titles that suggest their genre."""

import numpy as np

from penchant.arrays import Array

_WORDS = {
    "Action": ("Iron Rogue Final Blazing Savage Rapid", "Strike Pursuit Convoy Fury Gambit Siege"),
    "Comedy": ("Accidental Awkward Borrowed Dizzy Spare Wobbly", "Wedding Uncle Picnic Roommate Llama Honeymoon"),
    "Drama": ("Quiet Distant Bitter Unspoken Fading Humble", "Harvest Promise Orchard Letter Daughter Verdict"),
    "Horror": ("Hollow Creeping Buried Pale Rotting Whispering", "Cellar Doll Crypt Lullaby Marsh Attic"),
    "Romance": ("Tender Moonlit Secret Sweet Stolen Wistful", "Waltz Kiss Serenade Rendezvous Embrace Postcard"),
    "Sci-Fi": ("Quantum Orbital Synthetic Frozen Parallel Stellar", "Signal Colony Android Nebula Paradox Beacon"),
    "Crime": ("Crooked Silent Dirty Marked Midnight Double", "Alibi Heist Witness Ledger Racket Informer"),
    "Family": ("Little Brave Merry Fuzzy Curious Magic", "Otter Treehouse Puppy Balloon Dragon Penguin"),
    "Western": ("Dusty Lonesome Lawless Wild Scorched Restless", "Saddle Marshal Canyon Outlaw Prairie Drifter"),
    "Documentary": ("Vanishing Hidden Living Untold Changing Ancient", "Reef Glacier Archive Migration Delta Workshop"),
}
GENRES = tuple(_WORDS)
_PLACES = [
    start + end for start in ("Ash", "Brindle", "Cold", "Dun", "Elder", "Fen") for end in ("mere", "wick", "vale")
]
_FORMS = ("The {0} {1}", "{0} {1}", "The {1} of {2}", "{0} {1} in {2}", "{1} at {2}")


def invent_titles(genres: Array, years: Array, rng: np.random.Generator) -> list[str]:
    """Distinct titles with their years, such as `The Hollow Cellar (1987)`."""
    words = [[part.split() for part in parts] for parts in _WORDS.values()]
    uses: dict[str, int] = {}
    titles = []
    for genre, year, picks in zip(genres, years, rng.integers(1 << 30, size=(len(genres), 4)).tolist(), strict=True):
        *parts, form = (
            each[pick % len(each)] for each, pick in zip([*words[genre], _PLACES, _FORMS], picks, strict=True)
        )
        name = form.format(*parts)
        uses[name] = uses.get(name, 0) + 1
        titles.append(f"{name} ({year})" if uses[name] == 1 else f"{name} {uses[name]} ({year})")
    return titles
