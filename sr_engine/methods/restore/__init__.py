"""True detail from other photos of the same place, over the prior."""
