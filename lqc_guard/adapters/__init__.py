"""Thin shells that carry messages between a host and a `Guard`."""
