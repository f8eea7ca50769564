# @package _global_
# Wang (2021): four known regions, a sine input, bounded noise, RLS with a dead zone.
defaults:
  - override /model: pwa
  - override /algo: rls
  - override /data: pwa4_plant

model:
  na: 1
  nb: 1
  # A row [a1, a2, b] is the face a1 y[t-1] + a2 u[t-1] <= b.
  regions:
    - [[-5, 1, 0], [-1, -5, 0]]
    - [[5, -1, 0], [-1, -5, 0]]
    - [[5, -1, 0], [1, 5, 0]]
    - [[-5, 1, 0], [1, 5, 0]]
data:
  sine: true
algo:
  dead_zone: 0.174
fit:
  start: false
