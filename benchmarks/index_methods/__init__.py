"""Alternative index methods, implemented only for comparison with the default index."""
