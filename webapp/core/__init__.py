"""Infrastructure that every other package may import: paths, configuration, database access and errors."""
