"""Where queries wait and results are announced: Pub/Sub, or a folder."""
