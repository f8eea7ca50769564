"""Closed-form estimates in NumPy and SciPy, from which the models start."""
