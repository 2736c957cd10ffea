"""What holds of each parser for any input. `test_parsers` tries it by Hypothesis, and `python -m fuzz` by atheris."""
