"""The models that are trained for each shop: their solvers, validation and serialisation."""
