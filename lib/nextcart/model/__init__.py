"""A published model: its folder, and the lists that it gives."""
