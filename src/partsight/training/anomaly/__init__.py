"""Learning what good pieces look like: alone, beside a detector, or to correct a finished model."""
