"""A model at work: its journal of events, the snapshot that caches its state, and the HTTP service."""
