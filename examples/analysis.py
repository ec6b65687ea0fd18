"""A sweep from Python, and its analysis in pandas.

python examples/analysis.py
"""

import plansweep

if __name__ == "__main__":
    results = plansweep.run(
        "problem=warehouse solver=dora,sarsa seeds=10 episodes=100 out=analysis"
    )
    regret = results.trials.pivot(index="seed", columns="solver", values="regret")
    print(regret.agg(["mean", "sem"]))
    print("DORA has the lower regret on", (regret["dora"] < regret["sarsa"]).sum(), "of 10 seeds")

    curves = results.episodes.pivot_table(index="episode", columns="solver", values="regret")
    print(curves.cumsum().iloc[9::30])
