# POMDP planner: random rollouts after each first action.
_target_: flat_monte_carlo.FlatMonteCarlo
rollouts: 10
depth: 15
