_target_: torchident.search
example:
  data: {_target_: torchident.data.plants.hammerstein}
