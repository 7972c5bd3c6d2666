"""`proxy`: relaying traffic that others make, and judging both sides of it."""
