# A POMDP or an MDP in Cassandra's format.
_target_: plansweep.problems.pomdp.read_pomdp_file
path: ???
gamma: null
goal: null
crash: null
fully_observed: false
