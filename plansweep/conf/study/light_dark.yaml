# Return on light-dark against simulations a step: POMCPOW with and without its guide, and DESPOT.
problem: light_dark
seeds: 300
grids:
  - {solver: pomcp, solver.sims: "10,100,1000,10000", solver.guide: "detours,none"}
  - {solver: despot, solver.sims: "10,100"}
