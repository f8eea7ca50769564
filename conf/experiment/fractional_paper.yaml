# @package _global_
# Jin and others (2021): ADELS, then OAMRLS. Add algo=lm to reach the optimum.
defaults:
  - override /model: fractional_hammerstein
  - override /algo: adels_oamrls
  - override /data: fractional_hammerstein_plant
