"""Ratings and purchases, their ids and catalogues, and the ways to read them."""
