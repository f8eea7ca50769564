_target_: torchident.data.plants.positioner
