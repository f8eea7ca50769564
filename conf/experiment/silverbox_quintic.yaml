# @package _global_
# Slower than `silverbox`. Of sixteen structures it best followed the training record's largest
# peaks, when those were held out.
defaults:
  - override /model: narx
  - override /data: silverbox

model: {na: 4, nb: 7, nk: 0, degree: 5}
fit: {refit: true}
