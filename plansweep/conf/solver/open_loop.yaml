# Agent: plays each plan to its end before it searches again.
_target_: plansweep.solvers.efe.OpenLoopAgent
horizon: 4
prune: false
