# Certified exhaustive search for the plan with the lowest cost, under a step function of your own.
_target_: plansweep.solvers.efe.EfeSettings
horizon: 4
block_size: null
