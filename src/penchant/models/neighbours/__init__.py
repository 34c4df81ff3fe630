"""Models that predict from similar items or similar people."""
