# @package _global_
# Li and Li (2018): a Wiener system with coloured noise. Add algo=gi for their other algorithm.
defaults:
  - override /model: wiener
  - override /algo: psoi
  - override /data: wiener_plant

model:
  noise_ma: 1
