"""Threads, CUDA and Dask. They launch and reduce, and hold no maths."""
