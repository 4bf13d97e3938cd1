"""Where a piece lies against its reference, how it differs from it, and how large things are."""
