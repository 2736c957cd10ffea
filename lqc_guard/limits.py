"""The most text that one call takes, in characters. Each limit lies far above real use."""

QUERY = 500_000
ANSWER = 60_000
EVIDENCE = 5_000_000
"""All passages together."""
HISTORY = 5_000_000
"""All earlier messages together."""
RECORD = 100_000_000
"""One line of a file, or one record of a JSON document. It may hold pictures."""
