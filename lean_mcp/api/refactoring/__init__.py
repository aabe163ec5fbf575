"""Renaming and moving declarations. Nothing is written until the changed project has passed."""
