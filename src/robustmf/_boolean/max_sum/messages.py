"""Max-sum messages of Boolean factorization, each as its value at 1 minus its value at 0.

The factor f ties w = x AND y. The factor g ties a cell's likelihood to the OR of its w's.
"""

from numpy import float32

from robustmf._engine.jit import scalar
from robustmf._engine.math.elementary import ZERO


@scalar
def and_to_output(from_x: float32, from_y: float32) -> float32:
    """Γ̂, from f to w, given Φ̂ and Ψ̂."""
    return min(from_x + from_y, min(from_x, from_y))


@scalar
def and_to_input(from_output: float32, from_partner: float32) -> float32:
    """Φ, from f to x, given Γ and Ψ̂; and likewise Ψ, from f to y, given Γ and Φ̂."""
    return max(from_output + from_partner, ZERO) - max(from_partner, ZERO)


@scalar
def or_to_input(cell_odds: float32, others_positive: float32, others_best: float32) -> float32:
    """Γ, from g to w, given the sum of the other Γ̂ that are positive, and the largest other Γ̂."""
    return min(cell_odds + others_positive, max(ZERO, -others_best))
