"""Sizes past which a job is refused at once, and not left to exhaust the memory."""

FILE_BYTES = 2_000_000_000
SAMPLES = 20_000_000
CHANNELS = 256
ORDER = 1_000  # poles, taps, lags, delay
TERMS = 50_000  # candidate terms of a Volterra or NARX model
PARAMETERS = 2_000_000
DENSE_PARAMETERS = 10_000  # where an algorithm holds a parameters-by-parameters matrix
POPULATION = 100_000
POPULATION_VALUES = 50_000_000  # members times parameters
