"""What is kept about a project between runs: its problems, receipts, notes and plans."""
