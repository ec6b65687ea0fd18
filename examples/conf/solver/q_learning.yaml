# Learner: tabular Q-learning.
_target_: q_learning.QLearning
rate: 0.5
explore_eps: 0.05
