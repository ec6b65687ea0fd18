# Online planner: UCT from the current state, again at every step.
_target_: plansweep.solvers.online.UctOnline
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
