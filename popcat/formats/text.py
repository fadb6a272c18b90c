"""Text from users' files, and for messages about them."""

from collections.abc import Sequence

MOST_LISTED = 8  # More would not fit a message of a line or two.


def listed(items: Sequence[str]) -> str:
    """Such as "a, b and c"."""
    if len(items) > MOST_LISTED:
        return f"{', '.join(items[:MOST_LISTED])} and {len(items) - MOST_LISTED:,} more"
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))
