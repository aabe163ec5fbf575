"""What is made from runs: the HTML report, and training data."""
