defaults:
  - _self_
  - problem: cue_maze
  - solver: efe
  - cluster: local
  - study: null

seeds: 10
# Null stands for the default of each kind of solver.
episodes: null
max_steps: null
keep_beliefs: false
particles: null
exact_regret: true
# False skips the rerun of a stored seed, for code of your own that is not meant to repeat exactly.
repeatable: true
out: results

hydra:
  sweeper:
    params: {}

# Only for `plansweep tune`.
tune:
  trials: 24
  seeds: 5
  metric: null
  sampler: tpe
  batch: 8
  seed: 0
