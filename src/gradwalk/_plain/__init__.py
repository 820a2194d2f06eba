"""What stands behind `reference.py`, out of a learner's way. Like it, this uses the standard library alone.

`terms`, `plan` and `rates` serve the compiled trainer too, so both choose and refuse the same learning rates.
"""
