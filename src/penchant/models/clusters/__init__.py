"""Models that sort people, or people and items, into groups."""
