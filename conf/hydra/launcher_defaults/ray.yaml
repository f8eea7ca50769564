# @package _global_
# torchident also sets RAY_USAGE_STATS_ENABLED=0, which has no counterpart among these.
hydra:
  launcher:
    ray:
      init:
        include_dashboard: false
        object_store_memory: null  # the launcher's own value is refused by a running cluster
