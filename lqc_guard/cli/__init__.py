"""The `lqc-guard` command. Each command module imports what is heavy inside `run`, so that start-up stays quick."""
