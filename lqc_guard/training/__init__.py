"""Training: the only package that imports torch for our models."""
