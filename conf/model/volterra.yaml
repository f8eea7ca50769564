_target_: torchident.models.Volterra
example:
  data: {_target_: torchident.data.plants.volterra3}
