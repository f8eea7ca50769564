_target_: torchident.models.NARX
example:
  data: {_target_: torchident.data.plants.narx}
