fractional_hammerstein = None
