_target_: torchident.data.plants.volterra2
