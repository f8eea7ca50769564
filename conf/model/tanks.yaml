_target_: torchident.models.Tanks
example:
  data: {_target_: torchident.data.plants.tanks}
