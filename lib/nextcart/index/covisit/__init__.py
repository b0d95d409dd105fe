"""Co-visitation: which items occur near each other in sessions.

`join` defines the neighbour table in Spark SQL. `buckets` and `kernel` compute the same table without storing its pairs.
"""
