"""A fitted line: its predictions, its inference, its report and its file."""
