"""Purchase intent: the chance that an order follows a session's events."""
