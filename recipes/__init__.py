"""How the shipped models are made from their sources."""
