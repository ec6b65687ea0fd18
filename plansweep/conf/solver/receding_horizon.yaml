# Agent: searches at every step, plays the first action, and filters the reading.
_target_: plansweep.solvers.efe.RecedingHorizonAgent
horizon: 4
prune: false
