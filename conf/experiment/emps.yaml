# @package _global_
# Chosen by training on each half of the training record and scoring on the other: the smallest
# structure within 1.5 times the best. The spline is fine enough to stand in for Coulomb friction.
defaults:
  - override /model: oscillator
  - override /data: emps

model: {spring: 0, damper: 20, nonlinearity: spline, friction: false}
fit: {refit: true}
