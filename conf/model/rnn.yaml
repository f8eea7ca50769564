_target_: torchident.models.RNN
example:
  data: {_target_: torchident.data.plants.rational}
