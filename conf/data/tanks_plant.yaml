_target_: torchident.data.plants.tanks
