"""From a YAML file to a validated experiment. Nothing here imports a numerical library."""
