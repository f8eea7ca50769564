_target_: torchident.data.benchmark
name: cascaded_tanks
