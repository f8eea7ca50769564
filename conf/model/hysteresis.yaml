_target_: torchident.models.Hysteresis
example:
  data: {_target_: torchident.data.plants.hysteresis}
