"""The racetrack domain, and its files."""
