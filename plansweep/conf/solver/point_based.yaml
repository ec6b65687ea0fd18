# POMDP solver: an anytime offline solve with bounds on the optimum, whose policy is then played.
_target_: plansweep.solvers.pomdp.PointBased
epsilon: null
seconds: null
backups: null
megabytes: 2000
horizon: null
