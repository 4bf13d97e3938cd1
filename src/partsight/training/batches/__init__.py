"""From labelled images to augmented batches."""
