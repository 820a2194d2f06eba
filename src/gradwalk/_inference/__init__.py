"""What the training rows say about a line: standard errors, tests, and which estimates the data decide."""
