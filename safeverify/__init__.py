"""What counts as a proof: the rules, the verdicts and the judge."""
