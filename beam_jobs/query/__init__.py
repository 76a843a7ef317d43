"""The query step that every job shares: a small image in, a result and its record out."""
