"""A dataset's folder: its tables, its metadata and its audit."""
