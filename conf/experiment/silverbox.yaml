# @package _global_
# The lags were chosen on the training record: its tail, and its largest peaks held out.
defaults:
  - override /model: narx
  - override /data: silverbox

model: {na: 5, nb: 8, nk: 0, max_terms: 40}
fit: {steps: 8}
