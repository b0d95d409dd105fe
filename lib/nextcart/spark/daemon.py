"""Spark's Python daemon, with the libraries already imported. Each worker is a fork of it, and so starts at once."""

from importlib import import_module

from pyspark.daemon import manager

if __name__ == "__main__":
    import_module("nextcart.model.scorer")
    import_module("numba.core.registry").cpu_target.target_context.refresh()  # Numba's own imports, on its first call.
    manager()
