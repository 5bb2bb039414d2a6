"""Where packets come from: files, pipes and interfaces."""
