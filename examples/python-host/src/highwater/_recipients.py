"""Lists of recipients and other names."""

from collections.abc import Iterable


def listed(names: Iterable[str]) -> list[str]:
    """A list that can be read again. A string is one name."""
    return [names] if isinstance(names, str) else list(names)
