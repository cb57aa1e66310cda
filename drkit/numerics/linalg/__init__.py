"""Matrix products, axis orientation and L-BFGS."""
