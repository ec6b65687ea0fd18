"""Expected free energy on linear-Gaussian models."""
