"""What a log says about its items: statistics, neighbours and the graph, as tables of flat arrays."""
