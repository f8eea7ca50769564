_target_: torchident.models.LSTM
example:
  data: {_target_: torchident.data.plants.pendulum}
