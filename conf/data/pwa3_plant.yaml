_target_: torchident.data.plants.pwa3
