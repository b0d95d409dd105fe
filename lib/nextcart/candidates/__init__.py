"""From a session to its shortlist: each source proposes items and describes those that are chosen."""
