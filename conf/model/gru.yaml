_target_: torchident.models.GRU
example:
  data: {_target_: torchident.data.plants.pendulum}
