_target_: cross_entropy.CrossEntropy
