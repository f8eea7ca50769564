_target_: torchident.data.plants.pendulum
