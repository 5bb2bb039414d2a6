"""Ground truth that users bring: lists of attacks, labels of frames, and folders with both."""
