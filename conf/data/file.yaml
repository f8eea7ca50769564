_target_: torchident.data.dataset.file_dataset
