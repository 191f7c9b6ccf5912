"""The parts of StackOTLRegressor that depend on its likelihood. It shares the others with the classifier."""
