# A POMDP: listen for the tiger, or open one of two doors.
_target_: plansweep.problems.pomdp.tiger
accuracy: 0.85
listen_cost: 1.0
tiger_cost: 100.0
treasure: 10.0
gamma: 0.95
fully_observed: false
