# POMDP planner: UCB search over histories, from the exact belief.
_target_: plansweep.solvers.online.Pomcp
sims: 1000
depth: 20
cucb: null
leaf: auto
backup: best
choice: visits
