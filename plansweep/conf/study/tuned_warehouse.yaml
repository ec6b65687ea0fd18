# For `plansweep tune`: DORA, online UCT and SARSA, with one budget and one metric for all three.
problem: warehouse
problem.n: 12
episodes: 100
seeds: 20
tune.metric: mean_cost
tune.trials: 16
tune.seeds: 3
grids:
  - solver: dora
    solver.alpha: interval(0.05,1.0)
    solver.beta: tag(log,interval(0.001,1.0))
  - solver: uct_online
    solver.sims: 100
    solver.cucb: tag(log,interval(0.1,100.0))
    solver.depth: interval(2,40)
  - solver: sarsa
    solver.max_rate: interval(0.05,1.0)
    solver.explore_eps: tag(log,interval(0.001,0.5))
