_target_: torchident.data.benchmark
name: silverbox
