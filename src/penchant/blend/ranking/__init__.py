"""The head of `auto` that makes lists: members find candidates, and a ranker orders them."""
