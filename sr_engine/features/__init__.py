"""What describes a scene and its segments."""
