"""The search index: what it holds, and how it is built and kept up to date."""
