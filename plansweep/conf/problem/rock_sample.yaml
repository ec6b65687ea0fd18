# A POMDP simulator: a rover senses rocks from afar, samples the good ones, and leaves.
_target_: plansweep.problems.simulators.rock_sample
size: 7
rocks: 8
layout_seed: null
half_distance: null
gamma: 0.95
