# POMDP baseline: the best action if the state were seen from the next step on.
_target_: plansweep.solvers.online.Qmdp
