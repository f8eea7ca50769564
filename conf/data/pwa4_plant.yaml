_target_: torchident.data.plants.pwa4
