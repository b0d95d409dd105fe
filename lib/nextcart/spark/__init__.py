"""Starting Spark, and fitting work to the cluster it runs on."""
