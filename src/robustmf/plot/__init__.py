"""Matplotlib plots of results. Each draws on `ax`, or on a new figure, and returns the axes."""

from robustmf.plot.boolean import bias as bias
from robustmf.plot.boolean import pattern_matrix as pattern_matrix
from robustmf.plot.fitting import convergence as convergence
from robustmf.plot.table import cell_map as cell_map
from robustmf.plot.table import column_band as column_band
from robustmf.plot.video import activity as activity
from robustmf.plot.video import separation as separation
