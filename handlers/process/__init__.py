"""What concerns a whole process: its memory, its locks and its signals."""
