_target_: torchident.models.WienerHammerstein
example:
  data: {_target_: torchident.data.plants.wiener_hammerstein}
