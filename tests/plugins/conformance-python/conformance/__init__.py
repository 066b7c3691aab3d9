"""The exports that ../../conformance.md describes."""

from . import aggregators, obey, outside, spouts, streams, values, words

__all__ = ["aggregators", "obey", "outside", "spouts", "streams", "values", "words"]
