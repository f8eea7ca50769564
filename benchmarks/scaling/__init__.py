"""Time and memory of every job, from 500 samples to a million."""
