"""Files and frames, as columns of cells."""
