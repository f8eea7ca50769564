# @package _global_
# The structure was chosen on the tail of the training record.
defaults:
  - override /model: wiener_hammerstein
  - override /data: wiener_hammerstein

model: {na: 3, nb: 4, nonlinearity: spline, units: 24, branches: 2}
fit: {steps: 15, refit: true}
