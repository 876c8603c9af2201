"""The proximal gradient loop and its geometries, for the deterministic first-order methods."""
