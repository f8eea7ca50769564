_target_: torchident.data.plants.wiener_hammerstein
