# For efe: a discrete active-inference model, in pymdp's terms, from a JSON or YAML file.
_target_: plansweep.problems.discrete.read_aif_file
path: ???
true_state: null
