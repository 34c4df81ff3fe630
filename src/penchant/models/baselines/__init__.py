"""Models of who rates generously and what is rated well."""
