"""The release, which the package, the shell and the model file all state."""

__version__ = "0.2.0"
