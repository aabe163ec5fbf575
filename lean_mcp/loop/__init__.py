"""The loop that keeps an agent proving, and its records."""
