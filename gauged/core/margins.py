"""What the interval of a difference allows one to say."""

from typing import Literal

MARGIN = 0.10
MarginLabel = Literal["within", "beyond", "unresolved"]


def superiority(low: float) -> bool:
    """Whether the first is shown to be higher. A lower limit of exactly 0 does not show it."""
    return low > 0


def margin_label(low: float, high: float, margin: float = MARGIN) -> MarginLabel:
    """Whether the interval is wholly inside the margin or wholly outside. Touching is neither."""
    if -margin < low and high < margin:
        return "within"
    if low > margin or high < -margin:
        return "beyond"
    return "unresolved"
