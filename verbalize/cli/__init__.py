"""The `verbalize` command."""
