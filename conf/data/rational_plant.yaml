_target_: torchident.data.plants.rational
