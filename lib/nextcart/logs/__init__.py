"""From a shop's files to the session table, and its split into history and hold-out."""
