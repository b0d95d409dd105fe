"""Product demand: how many orders of each item are coming."""
