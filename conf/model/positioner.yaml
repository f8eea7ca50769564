_target_: torchident.models.Positioner
example:
  data: {_target_: torchident.data.plants.positioner}
