"""The papers' experiments, as tools for any data."""
