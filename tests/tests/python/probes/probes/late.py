"""Is first imported while the plugin runs."""


def fail() -> None:
    raise ValueError("from a late module")
