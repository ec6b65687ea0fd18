# POMDP baseline: uniformly random actions.
_target_: plansweep.solvers.online.Random
