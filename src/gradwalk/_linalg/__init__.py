"""Linear algebra on matrices and operators. It knows nothing of rows, losses or penalties."""
