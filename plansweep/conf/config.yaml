defaults:
  - _self_
  - problem: cue_maze
  - solver: efe
  - cluster: local
  - study: null
  - override hydra/sweeper: plansweep

seeds: 10
# Null stands for the default of each kind of solver.
episodes: null
max_steps: null
keep_beliefs: false
exact_regret: true
out: results
