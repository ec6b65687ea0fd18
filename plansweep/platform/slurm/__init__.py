"""Runs as Slurm batch jobs, each with a Ray of its own."""
