"""Reports. Each is a function of a `Report`."""
