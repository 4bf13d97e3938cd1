"""Where results go: result files, annotated images and labels."""
