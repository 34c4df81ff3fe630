"""Finite differences, to hold hand-written gradients against."""

import numpy as np


def slopes(loss, array, step=1e-2):
    """The central difference of `loss()` in each cell of an array, which it changes and puts back."""
    found = np.zeros(array.shape)
    for cell in np.ndindex(array.shape):
        kept = array[cell]
        array[cell] = kept + step
        above = loss()
        array[cell] = kept - step
        found[cell] = (above - loss()) / (2 * step)
        array[cell] = kept
    return found
