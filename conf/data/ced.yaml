_target_: torchident.data.benchmark
name: ced
