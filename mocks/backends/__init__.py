"""Lab equipment: back ends with which the mock really starts each instance. Off by default."""
