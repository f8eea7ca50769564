_target_: torchident.models.HammersteinWiener
example:
  data: {_target_: torchident.data.plants.hammerstein_wiener}
