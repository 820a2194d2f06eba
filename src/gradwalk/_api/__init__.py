"""The public calls. They check their input once, choose a source and run a solver."""
