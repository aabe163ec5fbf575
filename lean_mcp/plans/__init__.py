"""The lemma graph behind `lean_plan`."""
