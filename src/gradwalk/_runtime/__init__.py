"""What every layer needs of the process: threads, progress, errors, checks and safe writes."""
