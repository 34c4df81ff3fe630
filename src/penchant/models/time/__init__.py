"""Models whose users and items change over time."""
