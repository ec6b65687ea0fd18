# POMDP planner: a search between bounds, over sampled scenarios.
_target_: plansweep.solvers.online.Despot
sims: 100
seconds: null
depth: null
guide: null
scenarios: 500
regularisation: 0.0
xi: 0.95
