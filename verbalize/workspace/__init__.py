"""Projects, runs and background jobs."""
