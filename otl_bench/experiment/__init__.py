"""Plan the runs of a config, and execute them on threads, processes or a Dask cluster."""
