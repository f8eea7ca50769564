_target_: torchident.data.plants.hammerstein
