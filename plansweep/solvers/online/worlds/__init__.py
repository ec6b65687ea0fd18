"""Each kind of problem as planners and the episode loop see it: a model, and a belief."""
