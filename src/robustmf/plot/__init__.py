"""The report's pictures. Each function draws on `ax`, or on a new figure, and returns the axes."""

from robustmf.plot.fitting import convergence as convergence
from robustmf.plot.video import activity as activity
from robustmf.plot.video import separation as separation
