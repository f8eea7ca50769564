# @package _global_
# The structure was chosen on the last quarter and the last half of the training record.
defaults:
  - override /model: state_space
  - override /data: emps

model: {na: 2, nonlinearity: polynomial, degree: 5, linear_input: true, linear_output: true}
fit: {refit: true}
