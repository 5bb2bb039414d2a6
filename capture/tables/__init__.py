"""Tables as people save them: text or Parquet in, cells and their places out."""
