"""The background process that owns a project's pool, and its clients."""
