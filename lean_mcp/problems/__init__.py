"""Locked problems and their receipts."""
