"""The catalogs of public archives."""
