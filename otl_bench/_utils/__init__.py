"""Infrastructure that is independent of the domain: files, hashing, caching and parameter validation."""
