_target_: torchident.models.Linear
example:
  data: {_target_: torchident.data.plants.linear}
