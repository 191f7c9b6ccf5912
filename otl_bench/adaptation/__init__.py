"""Unsupervised domain adaptation: methods that are fitted on the sources and on unlabelled target rows."""
