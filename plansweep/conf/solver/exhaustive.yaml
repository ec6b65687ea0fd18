# Certified search for the plan with the lowest cost, under a step function of your own.
_target_: plansweep.solvers.efe.EfeSettings
horizon: 4
prune: false
top: 1
block_size: null
