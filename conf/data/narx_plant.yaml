_target_: torchident.data.plants.narx
