# @package _global_
# The terms of the model were chosen on the tail of the training record.
defaults:
  - override /model: positioner
  - override /data: emps

fit: {refit: true}
