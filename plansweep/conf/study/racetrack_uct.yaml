# Cost above the optimum on the racetrack against simulations a step.
problem: racetrack
seeds: 20
episodes: 20
grids:
  - {solver: uct_online, solver.sims: "1,10,100,1000,10000"}
