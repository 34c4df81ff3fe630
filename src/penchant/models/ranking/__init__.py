"""Models of what people pick, for purchases and plays as well as ratings."""
