"""`lean-mcp batch`: any number of rows through the judge, on one machine or on a Ray cluster."""
