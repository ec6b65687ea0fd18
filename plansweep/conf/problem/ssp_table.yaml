# A shortest path: a CSV or Parquet table of state, action, next_state, probability and cost.
_target_: plansweep.problems.ssp.read_ssp_table
path: ???
start: ???
goal: []
crash: []
horizon: 200
c_min: 0.25
c_to: null
c_crash: null
cost_noise: 0.0
