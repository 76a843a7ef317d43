"""One small interface to Qdrant, embedded or on a server."""
