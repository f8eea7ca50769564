_target_: torchident.data.plants.oscillator
