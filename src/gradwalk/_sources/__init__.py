"""Where rows live: in memory, in a table, or on a Dask cluster."""
