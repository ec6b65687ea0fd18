"""Expected free energy on discrete models."""
