"""Lower bounds on the expected free energy of what is left of a plan, for pruned searches."""
