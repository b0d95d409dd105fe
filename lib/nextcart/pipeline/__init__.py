"""The jobs: their stages, their files and their tracking."""
