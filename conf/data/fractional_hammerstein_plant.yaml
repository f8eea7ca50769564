_target_: torchident.data.plants.fractional_hammerstein
