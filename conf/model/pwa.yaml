_target_: torchident.models.PWA
example:
  data: {_target_: torchident.data.plants.pwa3}
  model: {na: 1, nb: 1}
