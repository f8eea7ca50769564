# @package _global_
# The terms of the model were chosen on the tail of the training record.
defaults:
  - override /model: tanks
  - override /data: cascaded_tanks

fit: {draws: 4, refit: true}
