"""scikit-learn transformers that are fitted on the source domains alone."""
