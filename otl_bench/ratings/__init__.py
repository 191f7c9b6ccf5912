"""Rating prediction: CodeBook transfer, its baselines and their evaluation protocol."""
