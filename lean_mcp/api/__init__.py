"""The workspace, and the operations on Lean text: compile, edit, run, goals, try, look up."""
