"""What is minimised: a loss for each row, and penalties on the weights."""
