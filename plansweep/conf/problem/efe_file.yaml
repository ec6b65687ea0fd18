# For efe: a flat or graph Gaussian model from a YAML file.
_target_: plansweep.problems.gaussian.read_efe_file
path: ???
true_state: null
