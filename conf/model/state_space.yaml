_target_: torchident.models.StateSpace
example:
  data: {_target_: torchident.data.plants.pendulum}
