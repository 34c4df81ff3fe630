"""Several models as one: the blenders, the stacking procedure, and `auto`."""
