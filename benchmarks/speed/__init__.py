"""Times the guard through every interface, taking turns with the baselines. docs/speed.md explains the tables."""
