# Certified search for the plan with the lowest expected free energy.
_target_: plansweep.solvers.efe.EfeSettings
horizon: 4
prune: false
top: 1
block_size: null
