_target_: torchident.data.plants.two_taps
