_target_: torchident.models.Wiener
example:
  data: {_target_: torchident.data.plants.wiener}
  model: {noise_ma: 1}
