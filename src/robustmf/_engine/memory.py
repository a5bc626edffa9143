"""Quick refusal of work that would not fit in memory."""

import psutil


def require_memory(n_bytes: float, what: str, advice: str) -> None:
    """Raise MemoryError, with the figure and what to do, if `n_bytes` are not available."""
    available = psutil.virtual_memory().available
    if n_bytes > available:
        raise MemoryError(
            f"{what} needs about {n_bytes / 1e9:,.1f} GB of memory and "
            f"{available / 1e9:,.1f} GB is free. {advice}"
        )
