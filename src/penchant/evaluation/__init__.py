"""Measuring models: splits, metrics, comparison and tuning."""
