"""From type hints to fields, and from values to columns and back.

A *cell* is a value as its column has it: a `timestamp` is an `int`, `json` is its text, and a null is `None`.
"""
