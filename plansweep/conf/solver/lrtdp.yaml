# Exact solver: labelled RTDP, which solves only the states that matter from the start.
_target_: plansweep.solvers.mdp.Lrtdp
gamma: null
epsilon: 1.0e-6
max_backups: 1000000000
seed: 0
