# Options and their defaults live in the Python signatures that `_target_` names.
defaults:
  - _self_
  - model: wiener
  - algo: null
  - data: null
  - experiment: null
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

seed: 0
fit: {}
trainer: {}

hydra:
  output_subdir: null
  run:
    dir: lightning_logs/${now:%Y-%m-%d_%H-%M-%S-%f}_${hydra.runtime.choices.model}
  help:
    template: |-
      usage: torchident train [-m] [GROUP=CHOICE ...] [GROUP.OPTION=VALUE ...]

      Identify a model. Without data=, it trains on its own example plant; without algo=, it uses
      the algorithm that suits it best.

        torchident train model=wiener algo=pso
        torchident train model=auto data=file data.path=rig.csv data.inputs=[voltage] data.outputs=[speed]
        torchident train model=hammerstein model.na=3 model.nk=2 seed=1 hydra.run.dir=my_run
        torchident train experiment=silverbox
        torchident train -m model=wiener,rnn algo=lm,pso seed=0,1,2

      $APP_CONFIG_GROUPS
      Options (a wrong name lists the right ones)
        model.  na, nb, nk, degree, hidden, noise_ma, noise_ar, ...
        data.   path, inputs, outputs, test_path, time, dt, detrend, resample, ...
        algo.   the algorithm's own, such as population or lr
        fit.    validation, steps, patience, start, draws, polish, regularization, shooting,
                focus, initial_state, warmup, refit
        seed, resume=RUN_FOLDER, hydra.run.dir=FOLDER, trainer.accelerator, trainer.devices

      -m runs every combination of comma-separated values, in hydra.sweep.dir=FOLDER, side by side
      with hydra/launcher=joblib, ray or submitit_slurm. --config-dir DIR adds your own configs.
