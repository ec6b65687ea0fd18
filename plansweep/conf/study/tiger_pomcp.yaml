# Return on the tiger problem against simulations a step. The optimum is 19.37.
problem: tiger
seeds: 500
max_steps: 100
grids:
  - {solver: pomcp, solver.sims: "10,30,100,300,1000"}
  - solver: pomcp
    solver.sims: 10,30,100,300
    solver.leaf: rollout
    solver.backup: mean
    solver.choice: value
  - {solver: "qmdp,random"}
