# DORA against online UCT on the warehouse, at budgets around DORA's work of 15,000 an episode.
problem: warehouse
seeds: 10
episodes: 100
grids:
  - {solver: "dora,sarsa"}
  - {solver: uct_online, solver.sims: "10,30,80,300"}
  - {solver: uct_online, solver.sims: "4,12,40", solver.guide: none}
