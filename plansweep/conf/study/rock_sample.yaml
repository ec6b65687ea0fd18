# Return on RockSample(7,8) against simulations a step, for each search and what it is told.
problem: rock_sample
seeds: 100
grids:
  - {solver: pomcp, solver.sims: "10,100,1000"}
  - {solver: pomcp, solver.sims: "10,100,1000,10000", solver.guide: "preferred,none"}
  - {solver: despot, solver.sims: "1,10,100", solver.guide: east}
  - {solver: random}
