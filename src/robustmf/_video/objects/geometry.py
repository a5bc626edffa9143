"""Measures of boxes: records with a left, a top, a right and a bottom."""

from typing import Any

from numba.extending import register_jitable

Box = Any


@register_jitable
def size(box: Box) -> float:
    return max(box.right - box.left, box.bottom - box.top)


@register_jitable
def share_inside(box: Box, other: Box) -> float:
    across = min(box.right, other.right) - max(box.left, other.left)
    down = min(box.bottom, other.bottom) - max(box.top, other.top)
    if across <= 0 or down <= 0:
        return 0.0
    return across * down / ((box.right - box.left) * (box.bottom - box.top))


@register_jitable
def gap(box: Box, other: Box) -> float:
    """The width of the space between two boxes; negative if they overlap."""
    across = max(box.left, other.left) - min(box.right, other.right)
    return max(across, max(box.top, other.top) - min(box.bottom, other.bottom))


@register_jitable
def move(box: Box, across: float, down: float) -> None:
    box.left, box.right, box.x = box.left + across, box.right + across, box.x + across
    box.top, box.bottom, box.y = box.top + down, box.bottom + down, box.y + down


@register_jitable
def copy_box(source: Box, target: Box) -> None:
    target.left, target.top = source.left, source.top
    target.right, target.bottom = source.right, source.bottom
    target.x, target.y, target.area = source.x, source.y, source.area


@register_jitable
def remember(track: Box, blob: Box) -> None:
    track.seen_left, track.seen_right, track.seen_x = blob.left, blob.right, blob.x
    track.seen_top, track.seen_bottom, track.seen_y = blob.top, blob.bottom, blob.y
