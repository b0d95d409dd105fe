"""Co-visitation: which items occur near each other in sessions.

`join` defines the neighbour table in Spark SQL. `buckets` and `kernel` compute it without storing its pairs.
"""
