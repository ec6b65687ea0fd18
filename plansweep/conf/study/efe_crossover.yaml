# The horizon at which a detour to the cue starts to win, up to H = 20 and for six action sets.
problem: cue_maze
solver: efe
solver.prune: true
solver.horizon: range(1,21)
grids:
  - problem.n_actions: 5,9,17,33
  - {problem.n_actions: 6, problem.action_min: -3.0}
  - {problem.n_actions: 7, problem.action_min: -4.0}
