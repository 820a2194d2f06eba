"""The release, which the package, the shell and the model file all state."""

__version__ = "0.3.0"
