"""Compiled loops: arrays in, arrays out. The only code that imports Numba."""
