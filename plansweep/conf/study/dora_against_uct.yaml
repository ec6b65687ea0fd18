# DORA against online UCT on the warehouse. Work is equal at 70 simulations, or at 2 with no guide.
problem: warehouse
seeds: 10
episodes: 100
grids:
  - {solver: "dora,sarsa"}
  - {solver: uct_online, solver.sims: "2,10,70,300"}
  - {solver: uct_online, solver.sims: "2,10,70,300", solver.guide: none}
