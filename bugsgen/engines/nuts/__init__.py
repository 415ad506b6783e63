"""The NUTS engine: nutpie over a JAX density. Only its worker process imports either."""
