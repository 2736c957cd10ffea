"""The HTTP server: an OpenAI-compatible proxy, the guard's own endpoints, and a chat page."""
