"""The differential test for projects: `python -m tools.differential_project`."""
