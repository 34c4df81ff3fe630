"""The model contract, the fitted recommender, and one file per model in family folders."""
