# @package _global_
# Behera and Rana (2014): their first plant. The second is data=two_taps_plant model.nk=0.
defaults:
  - override /model: rnn
  - override /algo: lm
  - override /data: rational_plant
