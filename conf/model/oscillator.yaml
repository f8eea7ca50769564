_target_: torchident.models.Oscillator
example:
  data: {_target_: torchident.data.plants.oscillator}
