"""Tables that are learnt from the newest sessions, each by one task: vectors, clusters, similar sessions, networks."""
