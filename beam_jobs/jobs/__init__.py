"""The Beam transforms, and how they are run."""
