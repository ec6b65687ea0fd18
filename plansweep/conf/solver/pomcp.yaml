# POMDP planner: UCB search over histories. With continuous observations it is POMCPOW.
_target_: plansweep.solvers.online.Pomcp
sims: 1000
seconds: null
depth: null
guide: null
cucb: null
leaf: auto
backup: auto
choice: visits
widening: 4.0
widening_power: 0.1
