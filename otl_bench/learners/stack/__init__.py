"""StackOTL: online Bayesian stacking of base learners that start from the source domains or from the target alone."""
