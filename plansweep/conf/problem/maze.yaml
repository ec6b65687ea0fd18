# A POMDP: a maze whose agent sees only the walls beside it. Shipped, drawn in a file, or generated.
_target_: plansweep.problems.pomdp.maze
path: null
size: null
maze_seed: 0
loops: 0.1
start: null
slip: 0.0
noise: 0.0
step_cost: 1.0
goal_reward: 20.0
gamma: 0.95
fully_observed: false
