"""The loop that keeps an agent proving, its records, and what is made from them."""
