_target_: torchident.models.Hammerstein
example:
  data: {_target_: torchident.data.plants.hammerstein}
