"""RockSample: its rules, its table, and what its planners are told."""
