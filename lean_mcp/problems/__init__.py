"""Locked problems, their receipts, and the judge processes that check submissions."""
