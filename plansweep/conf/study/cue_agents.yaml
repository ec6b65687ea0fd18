# Both selectors across horizons on the cue task. The goal is at +3, and the agent believes -3.
problem: cue_maze
problem.true_state: [3, 0, 3]
solver: receding_horizon,open_loop
solver.horizon: 2,4,6,7,8
seeds: 100
max_steps: 20
