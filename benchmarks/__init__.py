"""gradwalk against its peers, on generated data. Run `python -m benchmarks`."""
