"""An index of photos: its files, its Qdrant collections, and searching it."""
