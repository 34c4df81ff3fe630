"""Latent semantic indexing: search, similar documents and terms, and topics."""

from penchant.text.building import index
from penchant.text.searching import TextIndex, load

__all__ = ["TextIndex", "index", "load"]
