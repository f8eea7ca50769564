_target_: torchident.models.FractionalHammerstein
example:
  data: {_target_: torchident.data.plants.fractional_hammerstein}
