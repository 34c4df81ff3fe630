"""The two shapes that most models score in, with their lists, fold-in and explanations."""
