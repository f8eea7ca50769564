# @package _global_
# The record is too short to spare a tail, so all was chosen by four-fold cross-validation on it.
defaults:
  - override /model: state_space
  - override /data: cascaded_tanks

model: {na: 2, hidden: 12, activation: elu, linear_output: true, saturation: true}
fit: {validation: null, regularization: 2.0e-5, draws: 2, average: 8}
