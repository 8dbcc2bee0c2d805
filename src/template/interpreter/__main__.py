"""The code interpreter."""
