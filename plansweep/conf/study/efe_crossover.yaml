# The horizon at which a detour to the cue starts to win, up to H = 20 and for six action sets.
problem: cue_maze
solver: efe
solver.prune: true
grids:
  - {problem.n_actions: "5,9,17", solver.horizon: "range(1,21)"}
  - {problem.n_actions: 33, solver.horizon: "range(1,11)"}
  - {problem.n_actions: 6, problem.action_min: -3.0, solver.horizon: "range(1,21)"}
  - {problem.n_actions: 7, problem.action_min: -4.0, solver.horizon: "range(1,21)"}
