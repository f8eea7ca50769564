_target_: torchident.data.plants.linear
