# POMDP planner: play a .alpha file of pomdp-solve's, or a .policy file of SARSOP's.
_target_: plansweep.solvers.online.offline.policy_from_file
path: ???
