_target_: torchident.data.benchmark
name: wiener_hammerstein
