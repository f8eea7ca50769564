_target_: torchident.data.plants.wiener
