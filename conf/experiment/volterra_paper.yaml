# @package _global_
# Abbas and Bayoumi (2004): 4000 Gaussian samples, a generous order and memory, the pruning GA.
defaults:
  - override /model: volterra
  - override /algo: ga
  - override /data: volterra3_plant

fit:
  polish: false
