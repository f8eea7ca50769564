_target_: torchident.data.plants.hysteresis
