# Success in the maze against simulations a step, for the default and the textbook POMCP.
problem: maze
seeds: 1000
max_steps: 30
grids:
  - {solver: pomcp, solver.sims: "1,3,10,30,100,300,1000"}
  - solver: pomcp
    solver.sims: 1,3,10,30,100,300,1000
    solver.leaf: rollout
    solver.backup: mean
    solver.choice: value
  - {solver: "qmdp,random"}
