"""Default limits, kept apart so that the command's help shows them without importing the server's packages."""

MAX_BODY_MB = 20
MAX_REQUESTS = 128
UPSTREAM_TIMEOUT = 300.0
