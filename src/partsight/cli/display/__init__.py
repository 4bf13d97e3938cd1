"""What the commands print: the console, progress and tables."""
