"""A shop's own centring and whitening, fitted to its photos and to degraded copies of them."""
