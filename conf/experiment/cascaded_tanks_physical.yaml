# @package _global_
# The terms were chosen on the training record, with each eighth of it held out in turn.
defaults:
  - override /model: tanks
  - override /data: cascaded_tanks

model: {losses: false, curved: true}
fit: {draws: 8, refit: true}
