_target_: minimal_gated.MinimalGated
